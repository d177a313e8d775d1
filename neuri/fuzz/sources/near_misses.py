"""Seeds changed so slightly that a compiler's pattern may still fire where it should not."""

import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from random import Random
from statistics import fmean

from neuri._core import Mutator
from neuri.fuzz.heuristics.shared import RecentDigests
from neuri.fuzz.sources.base import Candidate, Candidates, Context, Parent, Source
from neuri.graph import Graph
from neuri.graph.program import Argument
from neuri.graph.uses import arguments_of

_WEIGHTS = {
    "parameter": 10,
    "broadcast": 8,
    "all_shapes": 3,
    "rank": 4,
    "all_dtypes": 2,
    "boundary": 1,
    "shape": 1,
    "swap": 1,
    "expose": 1,
    "rewire": 1,
    "strides": 1,
    "backward": 1,
    "values": 1,
}
# The share that gets two changes. Many faults need two, and a graph with only the first reaches no
# new code, so it would not be kept for a second.
_PAIR_SHARE = 0.15
_MOST_NODES = 20  # The longest patterns, those of attention, have 15.
_TRIES = 12


class NearMisses(Source):
    origins = ("near_miss",)
    aims_at_faults = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._seeds: list[Parent] = []
        self._outlines = RecentDigests()

    def note_parent(self, parent: Parent, is_seed: bool) -> None:
        if is_seed and 0 < len(parent.graph) <= _MOST_NODES:
            self._seeds.append(parent._replace(place=None))  # Its weight as a parent stays apart.

    def note_taken(self, candidate: Candidate) -> None:
        if candidate.origin == "near_miss":
            self._outlines.add(_outline(candidate.graph))

    def candidates(self, random: Random) -> Candidates:
        mutator = self.context.mutator(random)
        bounds = list(accumulate(self._weights()))
        while self._seeds:
            [seed] = random.choices(self._seeds, cum_weights=bounds)
            yield next(filter(self._is_new, _tries(seed, mutator, random)), None)

    def _weights(self) -> Iterator[float]:
        """A seed of common operators weighs less, since dozens of seeds may spell one fusion."""
        uses = Counter(api for seed in self._seeds for api in set(seed.graph.apis))
        for seed in self._seeds:
            yield fmean(uses[api] ** -0.3 for api in seed.graph.apis)

    def _is_new(self, mutant: Candidate) -> bool:
        return _outline(mutant.graph) not in self._outlines


def _tries(seed: Parent, mutator: Mutator, random: Random) -> Iterator[Candidate]:
    """Tries one kind of change several times, to meet each of its few outcomes, and then pairs."""
    names, weights = list(_WEIGHTS), list(_WEIGHTS.values())
    first = random.choices(names, weights) if random.random() >= _PAIR_SHARE else None
    for attempt in range(2 * _TRIES):
        kinds = first if first and attempt < _TRIES else random.choices(names, weights, k=2)
        mutant = seed.changed("near_miss", mutator, kinds)
        # A cast or a reshape that mends the graph breaks the pattern.
        if mutant and mutant.checked and mutant.graph.apis == seed.graph.apis:
            yield mutant


def _outline(graph: Graph) -> int:
    """A hash that leaves out what patterns seldom look at, such as extents above 1."""
    program = graph.program()
    sources = [
        (s.role, s.type.dtype, [min(n, 2) for n in s.type.shape], s.recipe.name, not s.strides)
        for s in program.sources
    ]
    calls = [(n.api, *n.kwargs, *map(_rough, arguments_of(n))) for n in program.nodes]
    return zlib.crc32(repr((sources, calls, program.returns, program.plan)).encode())


def _rough(argument: Argument) -> Argument:
    """Keeps small whole numbers, which may be axes, and only the sign of other numbers."""
    is_arbitrary = isinstance(argument, int | float) and argument not in range(-3, 4)
    return ("other", argument > 0) if is_arbitrary else argument
