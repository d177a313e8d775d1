"""A target's counters. They are in shared memory, so that a worker's death loses none of them."""

import math
import mmap
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from neuri.fuzz.sources.base import Candidate
from neuri.fuzz.strategies import ORIGINS
from neuri.graph.outcome import Outcome
from neuri.store import Tally

_FIELDS = [each.name for each in fields(Tally)]
_ROWS = {origin: row for row, origin in enumerate(ORIGINS)}
_OUTCOMES = {outcome: column for column, outcome in enumerate(Outcome)}
_CHECKED, _CHECKED_VALID, _KEPT, _FELL_BACK, _NODES, _TRAINED = map(
    _FIELDS.index, ("checked", "checked_valid", "kept", "fell_back", "nodes", "trained")
)


class Stats:
    """The file has a page for each process, with a `Tally` for each origin, and then the cursors.

    Only one process writes to a page. The object pickles as its file.
    """

    def __init__(self, path: Path, pages: int) -> None:
        self._path, self._pages = path, pages
        shape = pages, len(ORIGINS), len(_FIELDS)
        with path.open("r+b") as file:
            file.truncate(8 * (math.prod(shape) + len(ORIGINS)))
            cells = np.frombuffer(mmap.mmap(file.fileno(), 0), np.int64)
        # Memory views are quicker than NumPy for one cell at a time.
        self._counts = cells[: -len(ORIGINS)].reshape(shape).data
        self._cursors = cells[-len(ORIGINS) :].data

    def __reduce__(self) -> tuple[Any, ...]:
        return Stats, (self._path, self._pages)

    def count(
        self,
        page: int,
        run: Candidate,
        outcome: Outcome,
        checked: bool = False,
        kept: bool = False,
        fell_back: bool = False,
        unexamined: bool = False,
        early: bool = False,
        compiled: bool = False,
    ) -> None:
        counts, row, valid = self._counts, _ROWS[run.origin], outcome is Outcome.VALID
        counts[page, row, _OUTCOMES[outcome]] += 1
        counts[page, row, _NODES] += len(run.graph)
        if checked:
            counts[page, row, _CHECKED] += 1
            counts[page, row, _CHECKED_VALID] += valid
        if valid and run.graph.trains:
            counts[page, row, _TRAINED] += 1
        if kept:
            counts[page, row, _KEPT] += 1
        if fell_back:
            counts[page, row, _FELL_BACK] += 1
        if unexamined:
            counts[page, row, _FIELDS.index("unexamined")] += 1
        if early and outcome in (Outcome.VALID, Outcome.FAULT):
            counts[page, row, _FIELDS.index("stopped_early")] += 1
        elif compiled:
            counts[page, row, _FIELDS.index("compiled")] += 1
            counts[page, row, _FIELDS.index("compiled_nodes")] += len(run.graph)
            counts[page, row, _FIELDS.index("compiled_code")] += not len(run.graph)

    def tallies(self) -> dict[str, Tally]:
        rows = np.sum(self._counts, 0).tolist()
        return {name: Tally(*row) for name, row in zip(ORIGINS, rows, strict=True) if any(row)}

    def runs(self) -> int:
        return sum(tally.runs for tally in self.tallies().values())

    def cursor(self, origin: str) -> int:
        """How many of the origin's fixed list of graphs, such as the seeds, have been given out."""
        return self._cursors[_ROWS[origin]]

    def move_cursor(self, origin: str, place: int) -> None:
        self._cursors[_ROWS[origin]] = place

    def places(self, origin: str, count: int) -> Iterator[int]:
        """Shares out the places up to `count` among the workers. A race only repeats a graph."""
        while (place := self.cursor(origin)) < count:
            self.move_cursor(origin, place + 1)
            yield place
