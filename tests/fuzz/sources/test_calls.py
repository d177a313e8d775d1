"""The source of call sequences."""

from itertools import islice
from random import Random

import pytest

from neuri.fuzz.sources import calls
from neuri.fuzz.sources.base import Parent
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.common import plan
from neuri.libraries.common.executor import Setup
from neuri.libraries.registry import known_library
from neuri.libraries.torch.adapter.lifting import as_code
from neuri.libraries.torch.executor import loading
from neuri.libraries.torch.executor.observe import observe
from neuri.rules import load_rules
from neuri.stages.observation import Place, Role
from tests.fuzz.sources.contexts import context_of

TORCH = known_library("torch")
PARENT = Graph.parse("""neuri-graph 1 torch
input x: float32[3, 3] = normal(seed=1)
input y: float32[3, 3] = normal(seed=2)
a: float32[3, 3] = torch.addmm(x, x, y, alpha=0.5)
b: float32[3, 3] = torch.nn.Dropout(0.0)(a)
""")
RECOMPILE_LIMIT = 8


@pytest.fixture(scope="module")
def backend():
    return TORCH.load()


def first_outputs(program):
    run = observe(loading.of_program(program), Setup())
    places = (Place(call, Role.OUTPUT, 0) for call in range(len(plan.calls(program))))
    return [run.values[place].data.tobytes() for place in places]


@pytest.mark.parametrize("with_code", [False, True])
@pytest.mark.parametrize("sequencer", calls.SEQUENCERS, ids=lambda each: each.__name__)
def test_each_kind_of_sequence_runs(backend, sequencer, with_code):
    parent = as_code(PARENT.program()) if with_code else PARENT.program()
    programs = [sequencer(parent, Random(seed)) for seed in range(6)]
    assert all(2 < len(plan.calls(each)) < RECOMPILE_LIMIT for each in programs)
    assert any(backend.run(Graph(each)).outcome is Outcome.VALID for each in programs)


@pytest.mark.parametrize("with_code", [False, True])
@pytest.mark.parametrize("sequencer", [calls.scalar, calls.attribute])
@pytest.mark.parametrize("seed", range(4))
def test_a_number_starts_as_it_was_and_then_changes(sequencer, with_code, seed):
    parent = as_code(PARENT.program()) if with_code else PARENT.program()
    results = first_outputs(sequencer(parent, Random(seed)))
    assert results[0] == results[-1] == first_outputs(parent)[0] != results[1]


def test_the_source_proposes_only_graphs_that_may_run():
    context = context_of(TORCH, load_rules("torch"))
    context.corpus.append(Parent(PARENT, "seed a"))
    proposed = [*filter(None, islice(calls.CallSequences(context).candidates(Random(0)), 150))]
    assert len(proposed) > 75
    assert all(len(each.graph.program().plan) > 1 for each in proposed)
    assert {TORCH.refusal(each.graph) for each in proposed} == {None}
