import numpy as np
import pytest
import torch
from torch._inductor import config
from torch._inductor.compile_fx import compile_fx
from torch._inductor.graph import GraphLowering
from torch._inductor.utils import fresh_cache

from neuri.coverage._native import PYTHON_SITES
from neuri.fuzz import combinations
from neuri.fuzz.combinations import Combinations
from neuri.libraries.registry import known_library
from neuri.libraries.torch.combinations import hooks


@pytest.fixture
def met():
    hooks.watch_dynamo()

    def met(function, *inputs, backend="eager", **options):
        torch._dynamo.reset()
        hooks.take()
        torch.compile(function, backend=backend, **options)(*inputs)
        return set(hooks.take())

    yield met
    torch._dynamo.reset()


def test_an_operator_is_seen_with_its_dtype_layout_and_arguments(met):
    assert met(lambda x: x.sum(-1, keepdim=True), torch.ones(2, 3, dtype=torch.int8).t()) >= {
        "captured sum torch.int8",
        "captured sum permuted",
        "captured sum 1=-1",
        "captured sum keepdim=True",
        "guard TENSOR_MATCH on LocalSource of NoneType",
    }


def test_a_write_is_seen_with_its_view_and_its_aliases(met):
    base = torch.ones(8)
    assert met(lambda a, b: a.narrow(0, 0, 2).add_(b[::2]), base[:4], base[2:6]) >= {
        "captured add_ writes an input through narrow",
        "captured add_ aliased operands",
        "captured add_ aliased input",
        "captured add_ gapped",
    }


def test_symbolic_extents_are_seen_and_get_no_guard(met):
    def halve(x):
        return x.new_ones(x.shape[0] // 2) if x.shape[0] % 2 else x

    torch._dynamo.utils.counters.clear()
    seen = met(halve, torch.ones(5), dynamic=True)
    assert "captured new_ones 1=SymInt FloorDiv" in seen
    assert any(each.startswith("guard on extents") and "Mod" in each for each in seen)
    torch.compile(halve, backend="eager", dynamic=True)(torch.ones(7))
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] == 1


def test_what_a_backend_does_to_the_graph_is_not_seen(met):
    def backend(module, _):
        next(each for each in module.graph.nodes if each.target is torch.sin).target = torch.cos
        return module

    seen = met(lambda x: torch.sin(x), torch.ones(2), backend=backend)
    assert "captured sin rank 1" in seen and not any("cos" in each for each in seen)


def test_each_target_has_its_own_sites_and_the_switch_leaves_none(met, monkeypatch):
    library = known_library("torch")
    targets = [library.targets["torch.aot_eager"]]

    def sites(target):
        feedback = Combinations(library, targets, 100)
        feedback.take()
        torch._dynamo.reset()
        torch.compile(lambda x: x + 1, backend="eager")(torch.ones(2))
        return feedback, feedback.sites(target, feedback.take())

    (feedback, first), (_, again), (_, other) = map(sites, "aab")
    assert set(first) == set(again) and set(first).isdisjoint(other)
    assert first.min() >= 100 + PYTHON_SITES
    assert feedback.worth(np.array([5, 200, *first[:4]], np.uint32)) == 3
    monkeypatch.setattr(combinations, "ENABLED", False)
    assert not len(sites("a")[1])


@pytest.mark.slow
def test_lowerings_and_loops_are_seen(met, monkeypatch):
    def without_building(lowering):
        lowering.codegen()
        raise NotImplementedError

    def backend(module, inputs):
        with pytest.raises(Exception, match="NotImplementedError"):
            compile_fx(module, inputs)
        return module

    hooks.watch_inductor()
    monkeypatch.setattr(GraphLowering, "compile_to_module", without_building)
    with fresh_cache(), config.patch({"cpp.vec_isa_ok": True, "fx_graph_cache": False}):
        seen = met(lambda x: x.t().sin().sum(0), torch.ones(19, 35), backend=backend)
    assert seen >= {
        "lowered sin.default rank 2 permuted",
        "kernel reduction of aten.sin.default",
        "kernel vector with tail",
        "kernel vector of float",
    }
