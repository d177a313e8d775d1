"""Symbolic sizes, rescaling and fused loops."""

from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from random import Random

import pytest

from neuri.fuzz.sources.base import Parent
from neuri.fuzz.sources.loops import FusedLoops
from neuri.fuzz.sources.rescaling import Rescaling, rescaled
from neuri.fuzz.sources.symbolic import SymbolicSizes, with_symbols
from neuri.graph import Graph, extents, read_graph
from neuri.graph.outcome import Outcome
from neuri.libraries.registry import known_library
from neuri.rules import load_rules
from tests.fuzz.sources.contexts import context_of

TORCH = known_library("torch")
CORPUS = Path(__file__).parents[3] / "corpus"
rules_of = cache(load_rules)


@pytest.fixture(scope="module")
def context():
    return replace(context_of(TORCH, rules_of("torch"), TORCH.load()), compiles_python=True)


def drawn(source, count):
    return [each.graph for each in islice(filter(None, source.candidates(Random(0))), count)]


@pytest.mark.parametrize("source", [SymbolicSizes, Rescaling, FusedLoops])
def test_graphs_are_allowed_and_nearly_all_run(source, context):
    graphs = drawn(source(context), 100)
    assert not any(map(TORCH.refusal, graphs))
    assert sum(context.backend.run(graph).outcome is Outcome.VALID for graph in graphs) >= 90
    assert [each.digest for each in drawn(source(context), 100)] == [g.digest for g in graphs]


def test_only_a_compiler_of_python_gets_code(context):
    assert drawn(SymbolicSizes(replace(context, compiles_python=False)), 1) == []
    compilers = {name for name, each in TORCH.targets.items() if each.stages[-1].compiles_python}
    assert compilers == {"torch.aot_eager", "torch.inductor"}


def test_symbolic_arguments_leave_the_first_call_as_it_was(context):
    import torch

    def first_result(graph):
        names = {}
        exec(TORCH.script(graph).partition("\nif __name__")[0], names)
        return names["Model"]()(*names["example_inputs"]())

    graph = Graph.parse(
        """neuri-graph 1 torch
        input x: float32[4, 6]
        a = torch.narrow(x, 1, 2, 3)
        b = torch.mul(a, 0.75)"""
    )
    arguments = graph.program(), TORCH.size_dialect, rules_of("torch")
    programs = list(filter(None, (with_symbols(*arguments, Random(seed)) for seed in range(30))))
    assert len(programs) > 20 and all(len(each.plan) > 1 for each in programs)
    assert any("x0.shape[" in each.code for each in programs)
    assert any(source.changes for each in programs for source in each.sources)
    for program in programs:
        assert torch.equal(first_result(Graph(program)), first_result(graph))


@pytest.mark.parametrize("library", ["torch", "tf"])
def test_a_whole_block_is_rescaled_with_its_reshapes(library):
    seed, rules = read_graph(CORPUS / library / "attention.graph"), rules_of(library)
    graphs = list(filter(None, (rescaled(seed, rules, Random(n)) for n in range(40))))
    assert len(graphs) >= 25
    for graph in graphs:
        assert graph.apis == seed.apis
        assert seed.elements < graph.elements <= extents.MOST_ELEMENTS
        assert "refused" not in {each.verdict for each in rules.predict(graph)}
    lengths = {graph.program().sources[0].type.shape[1] for graph in graphs}
    assert len(lengths) > 2  # The reshapes name the number of tokens.


def test_windows_of_a_model_are_proposed(context):
    source = Rescaling(context)
    seed = read_graph(CORPUS / "torch" / "transformer.graph")
    source.note_parent(Parent(seed, "seed transformer"), is_seed=True)
    assert any(2 < len(graph) < len(seed) for graph in drawn(source, 40))


def test_extents_fall_on_both_sides_of_thresholds():
    random = Random(0)
    found = {extents.near_a_threshold(random, 5000) for _ in range(3000)}
    assert found >= {15, 16, 17, 4095, 4096, 4097} and max(found) <= 5000
