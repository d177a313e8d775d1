"""Seeds changed so slightly that a rewrite may still fire, where it no longer should."""

import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from random import Random
from statistics import fmean

from neuri._core import Mutator
from neuri.fuzz.ledger import NEAR_MISS
from neuri.fuzz.messages import Candidate, Parent
from neuri.fuzz.search.favoured import changed
from neuri.fuzz.search.shared import RecentDigests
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
# Many faults need two conditions, and the first alone reaches no new code to be kept for.
_PAIR_SHARE = 0.15
_MOST_NODES = 20  # The longest patterns, those of attention, have 15.
_TRIES = 12


class NearMisses:
    def __init__(self) -> None:
        self._seeds: list[Parent] = []
        self._outlines = RecentDigests()

    def note_seed(self, seed: Parent) -> None:
        if 0 < len(seed.graph) <= _MOST_NODES:
            self._seeds.append(seed)

    def note_taken(self, graph: Graph) -> None:
        self._outlines.add(_outline(graph))

    def candidates(self, mutator: Mutator, random: Random) -> Iterator[Candidate | None]:
        bounds = list(accumulate(self._weights()))
        while self._seeds:
            [seed] = random.choices(self._seeds, cum_weights=bounds)
            yield next(filter(self._is_new, _tries(seed, mutator, random)), None)

    def _weights(self) -> Iterator[float]:
        """Less for common operators, since a table spells one fusion in dozens of ways."""
        uses = Counter(api for seed in self._seeds for api in set(seed.graph.apis))
        for seed in self._seeds:
            yield fmean(uses[api] ** -0.3 for api in seed.graph.apis)

    def _is_new(self, mutant: Candidate) -> bool:
        return _outline(mutant.graph) not in self._outlines


def _tries(seed: Parent, mutator: Mutator, random: Random) -> Iterator[Candidate]:
    """One kind of change keeps its turn, so that its few outcomes are all met. Pairs follow."""
    names, weights = list(_WEIGHTS), list(_WEIGHTS.values())
    first = random.choices(names, weights) if random.random() >= _PAIR_SHARE else None
    for attempt in range(2 * _TRIES):
        kinds = first if first and attempt < _TRIES else random.choices(names, weights, k=2)
        mutant = changed(seed, NEAR_MISS, mutator, kinds)
        # A cast or a reshape that mends the graph breaks the pattern.
        if mutant and mutant.checked and mutant.graph.apis == seed.graph.apis:
            yield mutant


def _outline(graph: Graph) -> int:
    """Equal for graphs that differ only in what a rewrite seldom looks at."""
    program = graph.program()
    sources = [
        (s.role, s.type.dtype, [min(n, 2) for n in s.type.shape], s.recipe.name, not s.strides)
        for s in program.sources
    ]
    calls = [(n.api, *n.kwargs, *map(_rough, arguments_of(n))) for n in program.nodes]
    return zlib.crc32(repr((sources, calls, program.returns, program.plan)).encode())


def _rough(argument: Argument) -> Argument:
    """Axes and small whole numbers stay, and of other numbers only the sign."""
    is_arbitrary = isinstance(argument, int | float) and argument not in range(-3, 4)
    return ("other", argument > 0) if is_arbitrary else argument
