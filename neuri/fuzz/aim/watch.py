"""Tells a worker which marks of a change each run reaches."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from neuri.coverage import Collector, Sites, SiteSet
from neuri.coverage.tracer import Tracer
from neuri.fuzz.aim.change import Change
from neuri.fuzz.heuristics.shared import SharedCounter
from neuri.graph import Graph

# So many graphs are kept for one path through the change, and so many with the same operators.
_PER_PATH, _PER_OPERATORS = 24, 3
_MOST_KEPT = 3000  # For a target. A function that every graph runs has paths without end.


class Watch:
    def __init__(self, change: Change, tracer: Tracer, collector: Collector) -> None:
        """The tracer must have been given the change's `marked_lines`."""
        self._change, self._tracer, self._collector = change, tracer, collector
        self._native = {site: n for n, mark in enumerate(change.marks) for site in mark.sites}
        self._entries = np.array(sorted(self._native), np.uint32)
        self._counts = SharedCounter()
        self._seen: set[int] = set()
        self._held: list[Sites] = []  # Hits that were taken along with the native marks.

    @contextmanager
    def marking(self, marks: set[int]) -> Iterator[None]:
        """Adds the marks that are reached meanwhile."""
        if self._native:
            self._collector.rearm(self._entries)
        try:
            with self._tracer.marking(marks):
                yield
        finally:
            if self._native:
                hits = self._collector.take_all()
                marks.update(self._native[x] for x in np.intersect1d(hits, self._entries).tolist())
                self._held.append(hits)

    def take(self, seen: SiteSet) -> Sites:
        """In the place of the collector's `take`."""
        hits = self._collector.take()
        held, self._held = [x for each in self._held for x in each.tolist() if x not in seen], []
        return np.union1d(hits, np.array(held, np.uint32)) if held else hits

    def is_news(self, target: str, graph: Graph, marks: set[int]) -> bool:
        """Whether the coordinator and the other workers should learn of the run."""
        has_new, path = not marks <= self._seen, f"{target} {self._change.path(marks)}"
        self._seen |= marks
        if has_new and self._change.path(marks):
            return True
        count = self._counts.add
        return bool(marks) and (
            (graph.has_code or count(f"{path} {sorted(set(graph.apis))}") <= _PER_OPERATORS)
            and count(path) <= _PER_PATH
            and count(target) <= _MOST_KEPT
        )
