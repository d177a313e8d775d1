"""The kept graphs that are still due some relation. The coordinator shares them out."""

import heapq
from collections.abc import Iterable
from itertools import count

from neuri.fuzz.messages import Comparison
from neuri.fuzz.sources.base import Candidate
from neuri.store import Entry
from neuri.store.changes import Compared

# Comparing a graph costs much the same for any whose eager run is quicker than this.
_QUICK_SECONDS = 0.005
# Once one relation has compared a graph, it waits for the others as if it had this share of its
# sites. They cost ten times as much together, and the first has already caught the plainest faults.
_AFTER_THE_FIRST = 1 / 50


class Uncompared:
    """A graph stays until it is finished, so one that a dead worker had is given out again."""

    def __init__(self) -> None:
        self._graphs: dict[int, tuple[float, Comparison]] = {}  # By digest, with their worth.
        self._heap: list[tuple[float, int, int]] = []  # Of those that no worker has.
        self._order = count()

    def __len__(self) -> int:
        return len(self._graphs)

    def add(self, entry: Entry, sites: int, earlier: Compared | None = None) -> None:
        """Graphs with more sites go first. A slow one needs more in proportion."""
        digest = entry.graph.digest
        if digest in self._graphs or (earlier and earlier.finished):
            return
        candidate = Candidate(entry.graph, "borrowed", True, None, entry.lineage)
        worth = sites / max(entry.cost, _QUICK_SECONDS)
        self._graphs[digest] = worth, Comparison(candidate, entry.cost)
        if earlier:
            self.note(earlier)
        self._push(digest)

    def take(self, most: int) -> tuple[Comparison, ...]:
        taken: dict[int, Comparison] = {}
        while self._heap and len(taken) < most:
            if (digest := heapq.heappop(self._heap)[-1]) in self._graphs:
                taken[digest] = self._graphs[digest][1]
        return tuple(taken.values())

    def give_back(self, taken: Iterable[Comparison]) -> None:
        """Call it when a time slice ends. Those that are not finished wait again."""
        for comparison in taken:
            if (digest := comparison.candidate.graph.digest) in self._graphs:
                self._push(digest)

    def note(self, progress: Compared) -> None:
        if progress.finished:
            self.remove(progress.digest)
        elif progress.digest in self._graphs:
            worth, comparison = self._graphs[progress.digest]
            advanced = comparison._replace(tried=progress.tried, compared=progress.compared)
            self._graphs[progress.digest] = worth, advanced

    def remove(self, digest: int) -> None:
        self._graphs.pop(digest, None)

    def _push(self, digest: int) -> None:
        worth, comparison = self._graphs[digest]
        worth *= _AFTER_THE_FIRST if comparison.compared else 1
        heapq.heappush(self._heap, (-worth, next(self._order), digest))
