"""Reads small graphs, and compares their direct execution with their emitted scripts."""

import runpy

import torch

from neuri.graph import Graph
from neuri.graph.outcome import VALID
from neuri.libraries.torch.adapter import emit, helpers


def fingerprint(tensor):
    """Everything observable about a tensor, with its values as bytes."""
    if tensor is None:
        return None
    strided = tensor.layout == torch.strided
    dense = tensor.detach().to_dense().resolve_conj().resolve_neg()
    data = torch.empty(dense.numel(), dtype=dense.dtype).copy_(dense.flatten()).view(torch.uint8)
    return (
        (tensor.dtype, tensor.shape, tensor.layout, tensor.requires_grad),
        (tensor.stride(), tensor.storage_offset()) if strided else None,
        data.numpy().tobytes(),
        fingerprint(tensor.grad) if tensor.is_leaf else None,
    )


def run_script(program, folder):
    path = folder / "script.py"
    path.write_text(emit.script(program))
    return runpy.run_path(str(path), run_name="__main__")


def assert_script_agrees(backend, program, folder):
    result, direct = backend.execute(program)
    assert result == VALID
    script = run_script(program, folder)
    inputs = iter(script["inputs"])
    pairs = list(zip(direct.results, helpers.tensors(script["results"]), strict=True))
    for index, source in enumerate(program.sources):
        if source.role == "input":
            pairs.append((direct.values[index], next(inputs)))
        elif source.role == "weight":
            pairs.append((direct.values[index], getattr(script["model"], f"w{index}")))
    for ours, theirs in pairs:
        assert fingerprint(ours) == fingerprint(theirs), emit.script(program)


def graph_of(text):
    return Graph.parse(f"neuri-graph 1 torch\n{text}")
