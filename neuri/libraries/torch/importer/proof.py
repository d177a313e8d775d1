"""Imports a model file, and proves that the graph computes what the model does."""

from pathlib import Path

import torch
from torch import Tensor

from neuri.errors import FormatError, UserError
from neuri.graph import Graph
from neuri.graph.outcome import VALID
from neuri.libraries.torch.adapter.execution import execute
from neuri.libraries.torch.adapter.model_file import ModelFile
from neuri.libraries.torch.adapter.tensors import TensorCache
from neuri.libraries.torch.importer import Inexpressible, record

# The graph makes the very same calls, so only the alignment of memory can change their rounding.
_TOLERANCE = 1e-4


def import_model(path: Path, folder: Path) -> tuple[Graph, list[str]]:
    file = ModelFile(path)
    model, inputs = file.model(), file.inputs()
    try:
        recording = record(model, inputs, folder, around=file.blamed("the model"))
        graph = Graph(recording.program)
    except (Inexpressible, FormatError) as error:
        raise UserError(f"{path}: a graph cannot express {error}") from error
    result, replay = execute(graph.program(), TensorCache())
    if result != VALID:
        where = "" if result.node is None else f" at {recording.program.nodes[result.node].api}"
        raise UserError(f"{path}: its graph does not run{where}: {result.message}")
    if all(map(_same, replay.results, recording.results)):
        return graph, recording.notes
    if any("empty" in api for api in graph.apis):
        return graph, [*recording.notes, "its results differ between runs: it may read torch.empty"]
    raise UserError(
        f"{path}: its graph computes other values than the model. A graph cannot follow a model "
        "that seeds the generator itself, or reaches a tensor's memory without calling torch."
    )


def _same(ours: Tensor, theirs: Tensor) -> bool:
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return False
    ours, theirs = _plain(ours), _plain(theirs)
    scale = theirs.abs().nan_to_num(posinf=0).max().item() if theirs.numel() else 0
    return bool(torch.allclose(ours, theirs, rtol=0, atol=_TOLERANCE * scale, equal_nan=True))


def _plain(tensor: Tensor) -> Tensor:
    dense = tensor.dequantize() if tensor.is_quantized else tensor.detach().to_dense()
    return dense.to(torch.complex128 if dense.is_complex() else torch.float64)
