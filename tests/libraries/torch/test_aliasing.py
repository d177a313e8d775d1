from random import Random

import numpy as np
import pytest

from neuri.graph import Graph
from neuri.graph.outcome import VALID
from neuri.graph.program import Call, Source, TensorType
from neuri.libraries.common import sharing
from neuri.libraries.registry import library
from neuri.libraries.torch.adapter.tensors import TensorCache
from neuri.libraries.torch.aliasing.builder import Builder, SpoiltError, UnfitError


@pytest.fixture(scope="module")
def programs(backend):
    random, maker = Random(0), backend.alias_programs()
    made = [*filter(None, (maker.generate(random) for _ in range(200)))]
    assert len(made) >= 180
    return made


@pytest.fixture(scope="module")
def mutants(backend, programs):
    random = Random(0)
    return [
        *filter(None, (backend.alias_programs().mutate(each, random) for each in programs[:60]))
    ]


def test_programs_run_with_their_stated_types(backend, programs, mutants):
    assert len(mutants) >= 40
    for program in programs + mutants:
        graph = Graph(program)
        assert library("torch").refusal(graph) is None
        assert backend.run(graph) == VALID
        assert backend.observed_types() == [list(node.outputs) for node in program.nodes]


def test_programs_are_varied(programs):
    assert sum(map(sharing.is_used, programs)) >= len(programs) / 5
    assert any(map(sharing.joins_inputs_to_weights, programs))
    assert sum(each.plan[0].name == "backward" for each in programs) >= 8
    assert len({node.api for each in programs for node in each.nodes}) > 120


def test_equal_seeds_give_equal_programs(backend, programs):
    random = Random(0)
    again = filter(None, (backend.alias_programs().generate(random) for _ in range(10)))
    assert all(new == old for new, old in zip(again, programs, strict=False))


def test_the_oracle_has_no_excuse_for_their_results(programs, mutants, tmp_path):
    executor = library("torch").executor(tmp_path)
    for program in programs[:45] + mutants[:15]:
        case = executor.case_of_graph(Graph(program))
        eager, audit, noisy = executor.eager(case), executor.audit(case), next(executor.noisy(case))
        for place, value in eager.values.items():
            assert not audit.values[place].undefined, str(Graph(program))
            assert not audit.values[place].chosen, str(Graph(program))
            gap = np.abs(noisy.values[place].data.astype(complex) - value.data)
            # As an integer, a zero shows its sign, which noise may change.
            assert gap[value.data != 0].max(initial=0) < 0.1, str(Graph(program))


def test_an_ordinary_graph_gets_writes_and_sharing(backend):
    text = """neuri-graph 1 torch
input x: float32[4, 6]
input y: float32[4, 6] = normal(seed=1)
a: float32[4, 6] = torch.sin(x)
b: float32[4, 6] = torch.add(a, y)
"""
    random, program = Random(0), Graph.parse(text).program()
    added = [backend.alias_programs().add_to(program, random) for _ in range(40)]
    assert sum(backend.run(Graph(each)) == VALID for each in added) >= 36
    assert sum(map(sharing.is_used, added)) >= 10
    assert all({"torch.sin", "torch.add"} <= set(Graph(each).apis) for each in added)
    assert sum(len(each.nodes) > 2 for each in added) >= 36


def part(b, x, start, stop):
    return b.method("__getitem__", x, slice(start, stop))


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        (lambda b, x: b.method("add_", part(b, x, 0, 2), part(b, x, 1, 3)), UnfitError),
        (lambda b, x: b.method("add_", x, b.method("t", x)), UnfitError),
        (
            lambda b, x: b.method("zero_", part(b, b.method("expand", x, [2, 4, 4]), 0, 1)),
            UnfitError,
        ),
        (lambda b, x: b.method("as_strided", part(b, x, 0, 1), [8], [1]), UnfitError),
        (lambda b, x: b.method("flatten", b.method("neg", b.method("t", x))), UnfitError),
        (lambda b, x: b.function("mm", x, x, out=x), UnfitError),
        (lambda b, x: b.method("mul_", x, 10_000), SpoiltError),
    ],
)
def test_the_builder_refuses_what_is_not_defined(statement, error):
    b = Builder(Random(0), cache := TensorCache())
    source = Source("input", TensorType("float32", (4, 4)), Call("full", (2,)))
    [x] = b.start([source], [cache.dense(source)])
    assert b.method("add_", part(b, x, 0, 2), part(b, x, 2, 4)).tensor.sum() == 32
    with pytest.raises(error):
        statement(b, x)
