"""Near misses and hazards."""

from itertools import islice
from random import Random

from neuri.fuzz.sources.base import Parent
from neuri.fuzz.sources.hazards import Hazards
from neuri.fuzz.sources.near_misses import NearMisses
from neuri.graph import Graph
from neuri.libraries.registry import known_library
from neuri.rules import load_rules
from tests.fuzz.sources.contexts import context_of

TORCH = known_library("torch")


def parse(body):
    return Graph.parse(f"neuri-graph 1 torch\n{body}")


def context():
    return context_of(TORCH, load_rules("torch"))


def near_misses(seed, count):
    near = NearMisses(context())
    near.note_parent(Parent(seed, "seed a"), is_seed=True)
    for miss in filter(None, islice(near.candidates(Random(0)), count)):
        near.note_taken(miss)
        yield miss.graph


def test_near_misses_keep_the_operators_and_meet_every_broadcast():
    sources = "input x: float32[4, 5]\nconst c: float32[4, 5]"
    seed = parse(f"{sources}\na: float32[4, 5] = torch.add(x, c)\nb: float32[4, 5] = torch.relu(a)")
    graphs = list(near_misses(seed, 150))
    assert all(graph.apis == seed.apis for graph in graphs)
    shapes = {s.type.shape for g in graphs for s in g.program().sources if s.role == "const"}
    assert shapes >= {(), (1,), (5,), (1, 1), (4, 1), (1, 5)}


def test_near_misses_change_the_rank_of_a_factory():
    seed = parse("a: float32[2, 3] = torch.ones([2, 3])\nb: float32[2, 3] = torch.relu(a)")
    ranks = {len(graph.program().nodes[0].outputs[0].shape) for graph in near_misses(seed, 150)}
    assert ranks >= {0, 1, 2, 3}


def test_hazards_come_several_at_once():
    hazards = filter(None, islice(Hazards(context()).candidates(Random(0)), 300))
    steps = [set(each.lineage.removeprefix("rule > hazard ").split()) for each in hazards]
    assert any(each >= {"all_dtypes", "producer", "overwrite"} for each in steps)
