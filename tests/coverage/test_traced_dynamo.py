"""Dynamo reads the bytecode of its own helpers, probes and all, and must compile the same."""

import importlib
import re

import pytest

from neuri.coverage import Collector, SiteSet
from neuri.coverage.tracer import Tracer
from neuri.libraries.registry import library
from neuri.process import Server


def load(folders, seen):
    collector = Collector(seen)
    tracer = Tracer(folders, collector)
    assert tracer.missed == []
    importlib.import_module("torch._dynamo")
    return tracer, collector


def compile_models(state, channel):
    import torch
    from torch._dynamo.backends.common import aot_autograd

    tracer, collector = state
    compiled = []

    def backend(module, inputs):
        compiled.append(module.code)
        return aot_autograd(fw_compiler=lambda graph, _: graph.forward)(module, inputs)

    def polyfills(x):
        parts = [x * n for n, _ in enumerate(zip([1, 2], "ab", strict=True))]
        return sum(parts) if all(part.ndim for part in parts) and [1, 2] < [1, 3] else x

    def transforms(x):
        return torch.func.vmap(torch.func.grad(lambda row: row.sin().sum()))(x)

    guards, counts = [], []
    for model in (polyfills, transforms):
        x = torch.ones(2, 3)
        with tracer.recording():
            assert torch.equal(torch.compile(model, backend=backend, fullgraph=True)(x), model(x))
        counts.append(len(collector.take()))
        (entry,) = torch._dynamo.eval_frame._debug_get_cache_entry_list(model)
        guards.append(sorted(re.sub(r"\d{6,}", "ID", str(entry.guard_manager)).splitlines()))
    guards = [[line for line in lines if "latency" not in line] for lines in guards]
    return compiled, guards, counts


@pytest.mark.slow
def test_graphs_and_guards_are_the_same_and_each_model_has_arcs_of_its_own(tmp_path):
    folders, seen = library("torch").python_folders(), SiteSet.create(tmp_path / "set", 0)
    with Server(load, [], seen) as plain, Server(load, folders, seen) as traced:
        graphs, guards, none = plain.run(compile_models, seconds=120)
        traced_graphs, traced_guards, counts = traced.run(compile_models, seconds=120)
    assert len(graphs) == 2 and traced_graphs == graphs
    assert traced_guards == guards
    assert none == [0, 0] and counts[0] > 1000 and counts[1] > 100
