"""The one reducer, for corpus entries, faults and COMET's seeds.

A *pass* proposes simpler candidates for a graph, boldest first. The reducer moves to the first one
for which its predicate holds. The passes are `simpler` in the core, and those in `passes.py` and
`narrowing.py`.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from neuri._core import Rules, simpler
from neuri.graph import Graph

# With more nodes than this, a batch wastes more on the graphs after a success than it shares.
_BATCH_NODES = 24


@dataclass
class Reducer:
    graph: Graph  # The simplest so far.
    # Whether each graph of a batch still has what the caller wants, such as a fault or a site.
    predicate: Callable[[list[Graph]], Sequence[bool]]
    # Sees each candidate that is accepted, and can add the output types that its run showed.
    # Nodes of unknown type are harder to remove.
    annotate: Callable[[Graph], Graph]
    batch_size: int = 1  # More than 1 if graphs that are judged together share some of the cost.
    attempts: float = math.inf  # How many more candidates the predicate may be given.
    in_time: Callable[[], bool] = lambda: True
    rejected: set[int] = field(default_factory=set)  # Digests, so that none is tried twice.

    def once(self, candidates: Iterable[Graph]) -> Graph | None:
        """Moves to the first candidate for which the predicate holds, and returns it.

        If several of a batch hold, it takes the smallest.
        """
        fresh = (each for each in candidates if each.digest not in self.rejected)
        while self._may_go_on() and (batch := self._batch(fresh)):
            self.attempts -= len(batch)
            results = list(zip(batch, self.predicate(batch), strict=True))
            self.rejected.update(each.digest for each, holds in results if not holds)
            if held := [each for each, holds in results if holds]:
                candidate = min(held, key=_size) if len(held) > 1 else held[0]
                self.graph = self.annotate(candidate)
                return candidate
        return None

    def repeat(self, propose: Callable[[Graph], Iterable[Graph]], *, resume: bool = False) -> None:
        """Applies a pass until it gains nothing. That ends, as it proposes only simpler graphs.

        With `resume`, it goes on after a success from the same place in the new list. The bolder
        candidates before that place have just failed in a slightly larger graph, so they come last.
        """
        start = 0
        while self._may_go_on():
            candidates = list(propose(self.graph))
            taken = self.once(candidates[start:] + candidates[:start])
            if taken is None:
                return
            start = candidates.index(taken) if resume else 0

    def _may_go_on(self) -> bool:
        return self.attempts > 0 and self.in_time()

    def _batch(self, candidates: Iterator[Graph]) -> list[Graph]:
        batch = []
        for candidate in candidates:
            batch.append(candidate)
            is_full = sum(map(len, batch)) + len(candidate) > _BATCH_NODES
            if is_full or len(batch) >= min(self.batch_size, self.attempts):
                break
        return batch


def _size(graph: Graph) -> tuple[int, int]:
    return len(graph), sum(math.prod(each.type.shape) for each in graph.program().sources)


def shrink(
    graph: Graph,
    rules: Rules,
    predicate: Callable[[Graph], bool],
    *,
    attempts: float = math.inf,
    annotate: Callable[[Graph], Graph] = lambda graph: graph,
) -> Graph:
    """The simplest graph found by the core's pass alone: fewer nodes first, then all the rest."""
    reducer = Reducer(graph, lambda batch: [predicate(batch[0])], annotate, attempts=attempts)
    propose = lru_cache(1)(lambda parent: simpler(parent, rules))
    reducer.repeat(lambda parent: (each for each in propose(parent) if len(each) < len(parent)))
    reducer.repeat(propose, resume=True)
    return reducer.graph
