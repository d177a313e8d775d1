"""The sources of graphs that each `--strategy` draws on, with their weights."""

from typing import NamedTuple

from neuri.fuzz.settings import Strategy
from neuri.fuzz.sources.aimed import AroundOperators
from neuri.fuzz.sources.aliasing import ViewsAndWrites
from neuri.fuzz.sources.base import Source
from neuri.fuzz.sources.borrowed import Borrowed
from neuri.fuzz.sources.calls import CallSequences
from neuri.fuzz.sources.comet import CometSearch
from neuri.fuzz.sources.custom import CustomOperators
from neuri.fuzz.sources.directed import Directed
from neuri.fuzz.sources.gaps import Gaps
from neuri.fuzz.sources.generation import Generation, NeuriSearch
from neuri.fuzz.sources.hazards import Hazards
from neuri.fuzz.sources.loops import FusedLoops
from neuri.fuzz.sources.muffin import MuffinModels, MuffinSearch
from neuri.fuzz.sources.mutation import Mutation
from neuri.fuzz.sources.near_misses import NearMisses
from neuri.fuzz.sources.pairs import Pairs
from neuri.fuzz.sources.parameters import Parameters
from neuri.fuzz.sources.python import Python
from neuri.fuzz.sources.records import Records
from neuri.fuzz.sources.rescaling import Rescaling
from neuri.fuzz.sources.single_calls import SingleCalls
from neuri.fuzz.sources.symbolic import SymbolicSizes


class Weighted(NamedTuple):
    """A source, with its relative share of the time when all sources find sites equally fast."""

    source: type[Source]
    fast: float = 0  # In the fast loop.
    judged: float = 0  # Of a target that the oracle judges.


class Search(NamedTuple):
    sources: list[Weighted]
    guided: bool = False  # Finds become parents, and shift time to the sources that made them.
    as_published: bool = False  # A paper's search: every proposal runs, whatever its size.


_OURS = [
    Weighted(Mutation, fast=0.5, judged=0.4),
    Weighted(Records, fast=0.25),
    Weighted(SingleCalls, fast=0.2, judged=0.1),
    Weighted(Generation, fast=0.03, judged=0.18),
    Weighted(Gaps, fast=0.0125, judged=0.075),
    Weighted(MuffinModels, fast=0.0075, judged=0.045),
    Weighted(Borrowed, judged=0.2),
    # These follow the shares of the kinds of fault in a public study of `torch.compile`.
    Weighted(NearMisses, judged=0.6),
    Weighted(Hazards, judged=0.4),
    Weighted(ViewsAndWrites, judged=1.3),
    Weighted(Python, judged=2.0),
    Weighted(SymbolicSizes, judged=0.35),
    Weighted(Rescaling, judged=0.15),
    Weighted(FusedLoops, judged=0.15),
    Weighted(Parameters, judged=1.9),
    Weighted(Pairs, judged=0.7),
    Weighted(CallSequences, judged=0.5),
    Weighted(CustomOperators),  # It asks for a share if the user has such operators.
]

SEARCHES = {
    Strategy.GUIDED: Search(_OURS, guided=True),
    Strategy.BLIND: Search(_OURS),
    Strategy.NEURI: Search([Weighted(NeuriSearch, 1, 1)], as_published=True),
    Strategy.COMET: Search([Weighted(CometSearch, 1, 1)], as_published=True),
    Strategy.MUFFIN: Search([Weighted(MuffinSearch, 1, 1)], as_published=True),
}

_SOURCES = [each.source for search in SEARCHES.values() for each in search.sources]
_PROPOSED = [origin for source in _SOURCES for origin in source.origins]
# An aimed campaign adds their sources to any strategy.
AIMED = (*AroundOperators.origins, *Directed.origins)
# Every origin that the status can count. The fast loop itself makes the first and the last two.
ORIGINS = tuple(dict.fromkeys(["seed", *_PROPOSED, *AIMED, "shrink", "sweep"]))
