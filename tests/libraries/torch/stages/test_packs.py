"""PyTorch's graphs share a compile, and a fault is still blamed on its own graph."""

from dataclasses import replace

import pytest
import torch

from neuri.fuzz.settings import compile_cache
from neuri.graph import Graph
from neuri.libraries.torch import TorchLibrary
from neuri.libraries.torch.stages.compile import AOT_EAGER
from neuri.oracle import Judge, Kind, packs
from neuri.stages.target import Route
from tests.oracle.test_packs import Observer


def graph(body, plan="forward"):
    head = "neuri-graph 1 torch\ninput x: float32[2, 3] grad = normal(seed=1)"
    return Graph.parse(f"{head}\n{body}\nrun {plan}()")


def members(plan):
    """Each has an operator of its own, and other kinds of state."""
    bodies = {
        torch.sin: "a = torch.nn.Linear(3, 2)(x)\nb = torch.sin(a)",
        torch.cos: "weight w: float32[3] grad = normal()\na = torch.mul(x, w)\nb = torch.cos(a)",
        torch.tanh: "a = torch.nn.BatchNorm1d(3)(x)\nb = torch.tanh(a)",
        torch.exp: "input y: float32[3] = normal()\na = torch.Tensor.neg_(y)\nb = torch.exp(x)",
    }
    return {operator: graph(body, plan) for operator, body in bodies.items()}


@pytest.fixture(scope="module")
def judge():
    library = TorchLibrary()
    target = library.targets["torch.aot_eager"]
    library.targets[target.name] = replace(target, tuning=replace(target.tuning, pack_nodes=20))
    yield Judge(library, compile_cache())
    library.targets[target.name] = target


@pytest.fixture
def packed(judge, monkeypatch):
    monkeypatch.setattr(packs, "_ALONE_EVERY", 1 << 40)

    def run(graphs, target="torch.aot_eager", variant="default"):
        seen, routes = Observer(), [Route(variant=variant)] * len(graphs)
        verdicts = judge.judge(
            target, graphs, lambda at: seen.around((at,)), packs=seen, routes=routes
        )
        assert seen.faults == []
        return verdicts, list(dict.fromkeys(seen.compiles))

    return run


@pytest.mark.parametrize("guilty", range(4))
def test_a_wrong_gradient_in_any_member_is_blamed_on_it_alone(packed, monkeypatch, guilty):
    graphs = members("backward")

    def backend(module, inputs):
        for node in module.graph.find_nodes(op="call_function", target=[*graphs][guilty]):
            node.target = lambda x, right=node.target: 2 * right(x) - right(x).detach()
        module.recompile()
        return module

    monkeypatch.setattr(AOT_EAGER, "_backend", backend)
    verdicts, compiles = packed([*graphs.values()])
    assert [each.kind for each in verdicts] == [
        Kind.VALUE if n == guilty else None for n in range(4)
    ]
    assert verdicts[guilty].fault and verdicts[guilty].place.role == "gradient"
    assert compiles == [(0, 1, 2, 3), (guilty,)]


def test_a_member_with_a_graph_break_leaves_the_pack(packed):
    first, second, *_ = members("forward").values()
    verdicts, compiles = packed([first, graph("a = torch.nn.GRU(3, 2)(x)"), second])
    assert compiles == [(0, 1, 2), (0, 2), (1,)]
    assert [each.tested for each in verdicts] == [True, False, True]


def test_a_pack_has_one_random_stream_and_so_one_member_that_draws(packed):
    drawing = graph("a = torch.rand_like(x)")
    verdicts, compiles = packed([drawing, graph("a = torch.sin(x)"), drawing])
    assert compiles == [(0, 1), (2,)]
    assert all(each.compared for each in verdicts)


@pytest.mark.slow
@pytest.mark.parametrize(("variant", "level"), [("default", "-O0"), ("own-flags", "-O3")])
def test_only_one_variant_gets_inductors_own_flags(packed, monkeypatch, variant, level):
    from torch._inductor import cpp_builder

    commands, run = [], cpp_builder.run_compile_cmd

    def noting(command, cwd):
        commands.append(command)
        run(command, cwd)

    monkeypatch.setattr(cpp_builder, "run_compile_cmd", noting)
    graphs = [graph("a = torch.sinh(x)"), graph("a = torch.sum(x, 1)")]
    verdicts, _ = packed(graphs, "torch.inductor", variant)
    assert all(each.compared for each in verdicts)
    [build] = [each for each in commands if ".main.so" in each]
    assert level in build.split()
