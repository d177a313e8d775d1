from collections import Counter
from itertools import islice
from random import Random
from types import SimpleNamespace

from neuri.fuzz.sources.aliasing import ViewsAndWrites
from neuri.fuzz.sources.base import Parent
from neuri.graph import Graph
from neuri.libraries.registry import library
from neuri.rules import load_rules
from tests.fuzz.sources.contexts import context_of


def source_with(backend):
    return ViewsAndWrites(context_of(library("torch"), load_rules("torch"), backend))


def test_it_mutates_its_own_programs_and_adds_to_others():
    source = source_with(library("torch").load())
    own = next(filter(None, source.candidates(Random(0))))
    text = "neuri-graph 1 torch\ninput x: float32[4, 6]\ny: float32[4, 6] = torch.sin(x)"
    source.note_parent(Parent(own.graph, own.lineage), is_seed=False)
    source.note_parent(Parent(Graph.parse(text), "seed a"), is_seed=True)
    drawn = filter(None, islice(source.candidates(Random(1)), 80))
    lineages = Counter(each.lineage for each in drawn)
    assert lineages.keys() == {"aliases", "aliases > alias_mutant", "seed a > alias_added"}
    assert lineages["aliases"] > lineages.total() / 2


def test_it_ends_at_once_for_a_library_without_writes():
    assert not [*source_with(SimpleNamespace(alias_programs=lambda: None)).candidates(Random(0))]
