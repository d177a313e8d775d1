"""Counters in shared memory, so that a worker's death loses none of them."""

import mmap
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from neuri._core import MUTATORS
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.store import Tally

# Where a graph comes from. The mutators are first, so that their numbers are the core's.
_STARTS = ("seed", "record", "rule", "generate", "gap", "muffin")
_FOLLOW_UPS = ("borrowed", "shrink", "sweep", "near_miss", "hazard")
ORIGINS = (*MUTATORS, *_STARTS, *_FOLLOW_UPS)
SEED, RECORD, RULE, GENERATE, GAP, MUFFIN = map(ORIGINS.index, _STARTS)
BORROWED, SHRINK, SWEEP, NEAR_MISS, HAZARD = map(ORIGINS.index, _FOLLOW_UPS)

_FIELDS = [each.name for each in fields(Tally)]
_OUTCOMES = {outcome: column for column, outcome in enumerate(Outcome)}
_CHECKED, _CHECKED_VALID, _KEPT, _FELL_BACK, _NODES, _TRAINED = map(
    _FIELDS.index, ("checked", "checked_valid", "kept", "fell_back", "nodes", "trained")
)
# A page's last cells: the origin and parent of the graph in flight.
_PAGE = len(ORIGINS) * len(_FIELDS) + 2
# The file's last cells: how many seeds and records have been handed out.
_CURSORS = {SEED: -2, RECORD: -1}


class Page:
    """The counters of one process. Nobody else writes to them while it lives."""

    def __init__(self, cells: memoryview) -> None:
        self._cells = cells

    def count(self, origin: int, outcome: Outcome, checked: bool, nodes: int) -> None:
        cells, row = self._cells, origin * len(_FIELDS)
        cells[row + _OUTCOMES[outcome]] += 1
        cells[row + _NODES] += nodes
        if checked:
            cells[row + _CHECKED] += 1
            cells[row + _CHECKED_VALID] += outcome is Outcome.VALID

    def count_kept(self, origin: int) -> None:
        self._cells[origin * len(_FIELDS) + _KEPT] += 1

    def count_fall_back(self, origin: int) -> None:
        self._cells[origin * len(_FIELDS) + _FELL_BACK] += 1

    def count_training(self, origin: int, graph: Graph) -> None:
        """Takes a graph that was valid."""
        self._cells[origin * len(_FIELDS) + _TRAINED] += graph.trains

    def begin(self, origin: int, parent: int | None) -> None:
        self._cells[-2] = origin
        self._cells[-1] = -1 if parent is None else parent

    def in_flight(self) -> tuple[int, int | None]:
        parent = self._cells[-1]
        return self._cells[-2], None if parent < 0 else parent


class Ledger:
    """The counters of one target in this run. Pickles as its file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("r+b") as file:
            self._cells = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")

    @staticmethod
    def create(path: Path, pages: int) -> "Ledger":
        path.write_bytes(bytes(8 * (pages * _PAGE + len(_CURSORS))))
        return Ledger(path)

    def __reduce__(self) -> tuple[Any, ...]:
        return Ledger, (self._path,)

    def page(self, number: int) -> Page:
        return Page(self._cells[number * _PAGE : (number + 1) * _PAGE])

    def tallies(self) -> dict[str, Tally]:
        pages = np.asarray(self._cells[: -len(_CURSORS)]).reshape(-1, _PAGE)[:, :-2]
        rows = pages.sum(0).reshape(len(ORIGINS), -1).tolist()
        return {name: Tally(*row) for name, row in zip(ORIGINS, rows, strict=True) if any(row)}

    def runs(self) -> int:
        return sum(tally.runs for tally in self.tallies().values())

    def cursor(self, origin: int) -> int:
        return self._cells[_CURSORS[origin]]

    def move_cursor(self, origin: int, place: int) -> None:
        """Two workers may race to the same place, which costs one repeated graph."""
        self._cells[_CURSORS[origin]] = place
