"""Proposals for a compiler that go where its faults are, whether or not there is new code there."""

import zlib
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import accumulate
from math import isqrt, sqrt
from random import Random

from neuri import lineage
from neuri._core import MUTATORS, Mutator
from neuri.campaign.ledger import HAZARD, NEAR_MISS, ORIGINS, RULE
from neuri.campaign.messages import Candidate, Parent
from neuri.campaign.search.catalogue import Catalogue
from neuri.campaign.search.scheduler import Scheduler
from neuri.campaign.search.shared import shared_array

# Shares of a compiler's time. These origins are not meant to be novel, so they have no rivals, and
# keep their shares whatever they find.
FAVOURED_SHARES = {NEAR_MISS: 0.3, HAZARD: 0.3}


def _mutators(**weights: int) -> list[int]:
    return [MUTATORS.index(name) for name, weight in weights.items() for _ in range(weight)]


# These leave the operators as they are, so a rewrite may still fire where it no longer should.
_SLIGHT = _mutators(
    parameter=10, broadcast=4, all_shapes=3, all_dtypes=2, boundary=2, rank=1, shape=1, swap=1,
    expose=1, rewire=1, constant=1, strides=1, values=1, backward=1,
)  # fmt: skip
# What a compiler must get right for every operator, and gets wrong for some.
_HAZARDS = _mutators(
    view_write=6, producer=4, constant=3, dtype=2, in_place=1, strides=1, boundary=1,
    control_flow=2, probe_mode=4,
)  # fmt: skip
# Many faults need two conditions, and the first alone reaches no new code to be kept for.
_BESIDES = _mutators(parameter=3, all_dtypes=3, all_shapes=3, backward=1, strides=1)
_SECOND_STEP = 0.5
# The share of hazards that goes to the seeds' operators, which models use and compilers rewrite.
_COMMON_SHARE = 0.5
_WRITE = MUTATORS.index("view_write")
# A write lands on any tensor, so it takes a few to hit the right one of a small graph.
_LEAD_NODES, _WRITES_PER_LEAD = 4, 3
_MOST_NODES = 20  # The longest patterns, those of attention, have 15.
_MOST_STEPS = 3  # Near misses of near misses, after which little is left of the pattern.
_TRIES = 4  # Or a mutator that suits few places of a graph would lose its share.
_CELLS = 1 << 16


class Favoured:
    def __init__(self, catalogue: Catalogue, corpus: Scheduler) -> None:
        self._catalogue = catalogue
        self._corpus = corpus
        self._near: list[int] = []  # The corpus's seeds, and their near misses.
        self._uses: Counter[str] = Counter()  # In how many seeds each API is.
        self._leads: deque[Parent] = deque(maxlen=4 * _WRITES_PER_LEAD)

    def note_last_parent(self) -> None:
        index = len(self._corpus.graphs) - 1
        first, *later = map(lineage.origin, lineage.steps(self._corpus.lineages[index]))
        if first == lineage.SEED and not later:
            self._uses.update(sorted(set(self._corpus.graphs[index].apis)))
        is_near = first == lineage.SEED and set(later) <= {ORIGINS[NEAR_MISS]}
        if is_near and len(later) < _MOST_STEPS and len(self._corpus.graphs[index]) <= _MOST_NODES:
            self._near.append(index)

    def note_other_aliasing(self, candidate: Candidate) -> None:
        """A copy in place of an alias is no fault until a write shows it."""
        if len(candidate.graph) <= _LEAD_NODES and not candidate.lineage.endswith(MUTATORS[_WRITE]):
            self._leads += [Parent(candidate.graph, candidate.lineage)] * _WRITES_PER_LEAD

    def near_misses(self, mutator: Mutator, random: Random) -> Iterator[Candidate | None]:
        while self._near:
            [index] = self._corpus.draw(1, random.getrandbits(64), self._near)
            yield _mutant(self._corpus[index], NEAR_MISS, mutator, _steps(_SLIGHT, random))

    def hazards(self, mutator: Mutator, random: Random) -> Iterator[Candidate | None]:
        common, bounds = list(self._uses), list(accumulate(map(sqrt, self._uses.values())))
        while self._catalogue.has_rules:
            while self._leads:
                yield _mutant(self._leads.pop(), HAZARD, mutator, [_WRITE])
            if common and random.random() < _COMMON_SHARE:
                [api] = random.choices(common, cum_weights=bounds)
                graph = self._catalogue.instance_of(api, random)
            else:
                graph = self._catalogue.any_instance(random)
            if graph is None:
                yield None
            else:
                parent = Parent(graph, ORIGINS[RULE])
                yield _mutant(parent, HAZARD, mutator, _steps(_HAZARDS, random)[::-1])


def _steps(kinds: list[int], random: Random) -> list[int]:
    besides = [random.choice(_BESIDES)] if random.random() < _SECOND_STEP else []
    return [random.choice(kinds), *besides]


def _mutant(parent: Parent, origin: int, mutator: Mutator, kinds: list[int]) -> Candidate | None:
    graph, checked = parent.graph, True
    for kind in kinds:
        tries = (mutator.mutate(graph, kind, graph) for _ in range(_TRIES))
        if (mutant := next((each for each in tries if each), None)) is None:
            return None
        # A mode leaves the calls as the rules made them.
        graph, checked = mutant[0], checked and (mutant[1] or MUTATORS[kind] == "probe_mode")
    child = parent.child(graph, origin, checked)
    return child._replace(descent=" ".join([child.descent, *(MUTATORS[kind] for kind in kinds)]))


class Firings:
    """How often each rewrite of a compiler has fired. Many share all of their Python code."""

    def __init__(self) -> None:
        self._counts = shared_array(_CELLS)

    def note(self, fired: Iterable[str]) -> tuple[int, int]:
        """How many fired for the first time, and how many earn a reward: ever fewer with use."""
        cells = [zlib.crc32(name.encode()) % _CELLS for name in fired]
        self._counts[cells] += 1
        counts = [int(self._counts[cell]) for cell in cells]
        return counts.count(1), sum(isqrt(count) ** 2 == count for count in counts)
