"""Shares out what the packs of one batch reached and cost among their members."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from neuri.coverage import Sites
from neuri.fuzz.heuristics.shared import CELLS, cell_of, shared_array
from neuri.fuzz.sources.base import Candidate
from neuri.graph import Graph
from neuri.oracle import Verdict


@dataclass
class Compile:
    """What compiling one graph of a batch, or one pack, reached and cost."""

    hits: list[Sites] = field(default_factory=list)
    seconds: float = 0.0
    marks: set[int] = field(default_factory=set)  # Of the change that the campaign is aimed at.


class Familiarity:
    """How often a target has compiled each operator with each dtype."""

    def __init__(self) -> None:
        self._counts = shared_array(CELLS)

    def note(self, graph: Graph) -> None:
        self._counts[_cells(graph)] += 1

    def novelty(self, graph: Graph) -> float:
        return float((1 / (1 + self._counts[_cells(graph)]) ** 2).sum())


def _cells(graph: Graph) -> list[int]:
    return [
        cell_of(f"{node.api} {[each and each.dtype for each in node.outputs]}")
        for node in graph.program().nodes
    ]


class Packs:
    """The judged loop's `PackObserver` for one batch."""

    def __init__(
        self,
        batch: Sequence[Candidate],
        watching: Callable[[Compile], AbstractContextManager[object]],
        begin: Callable[[bytes], None],
    ) -> None:
        """`begin` is told the pickled candidates to judge again if the worker now dies."""
        self._batch = list(batch)
        self._watching = watching
        self._begin = begin
        self._in_flight: dict[tuple[int, ...], bytes] = {}
        self._compiles: dict[tuple[int, ...], Compile] = defaultdict(Compile)
        # Each with the position of its pack's first member.
        self.faults: list[tuple[int, Graph, Verdict]] = []

    @contextmanager
    def around(self, positions: tuple[int, ...], graph: Graph, variant: str) -> Iterator[None]:
        """A death may need the whole pack, so that is judged again too, as a graph of its own."""
        if positions not in self._in_flight:
            pack = self._batch[positions[0]]._replace(graph=graph, variant=variant)
            self._in_flight[positions] = pickle.dumps([*self._batch, pack])
        self._begin(self._in_flight[positions])
        try:
            with self._watching(self._compiles[positions]):
                yield
        finally:
            self._begin(self._without_packs)

    @cached_property
    def _without_packs(self) -> bytes:
        return pickle.dumps(self._batch)

    def report(self, positions: tuple[int, ...], graph: Graph, verdict: Verdict) -> None:
        self.faults.append((positions[0], graph, verdict))

    def share_out(
        self,
        graphs: Sequence[Graph],
        verdicts: Sequence[Verdict],
        compiles: Sequence[Compile],
        familiarity: Familiarity,
    ) -> None:
        """Adds each pack's cost to its members by size, and its sites to the likeliest owner.

        That is a member that did not pass, so that error paths are not claimed, or else the one
        whose operators the target has met least.
        """

        def claim(at: int) -> tuple[bool, float]:
            passed = verdicts[at].tested and not verdicts[at].fault
            return not passed, familiarity.novelty(graphs[at])

        for positions, pack in self._compiles.items():
            nodes = sum(len(graphs[at]) for at in positions)
            for at in positions:
                compiles[at].seconds += pack.seconds * len(graphs[at]) / nodes
            compiles[max(positions, key=claim)].hits += pack.hits
        for graph in graphs:
            familiarity.note(graph)
