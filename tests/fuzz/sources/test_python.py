"""The source of programs with Python code."""

from itertools import islice
from random import Random

from neuri.fuzz.sources.base import Parent
from neuri.fuzz.sources.python import Python
from neuri.graph import Graph
from neuri.libraries.registry import known_library
from neuri.rules import load_rules
from tests.fuzz.sources.contexts import context_of

TORCH = known_library("torch")


def test_only_targets_that_start_with_dynamo_get_python():
    suited = {each.name for each in TORCH.own_targets() if Python.suits(TORCH, each)}
    assert suited == {"torch.aot_eager", "torch.inductor"}


def test_it_generates_mutates_and_surrounds():
    context = context_of(TORCH, load_rules("torch"))
    source = Python(context)
    plain = Graph.parse("neuri-graph 1 torch\ninput x: float32[2]\ny = torch.sin(x)")
    for graph in (plain, next(source.candidates(Random(0))).graph):
        context.corpus.append(Parent(graph, "seed a", len(context.corpus)))
        context.scheduler.add(0.1, reserved=graph.has_code)
        source.note_parent(context.corpus[-1], is_seed=True)
    candidates = list(filter(None, islice(source.candidates(Random(1)), 80)))
    parents = {(each.origin, each.parent) for each in candidates}
    assert parents == {("python", None), ("python_around", 0), ("python_mutant", 1)}
    stages = {
        (each.graph.program().plan[0].name, each.stage or source.stage) for each in candidates
    }
    assert stages == {("forward", "dynamo"), ("backward", "aot_eager")}
