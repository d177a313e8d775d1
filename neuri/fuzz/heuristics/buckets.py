"""Drops proposals of the kinds that have long found nothing.

A bucket holds the graphs with one origin, last API, and set of layouts and modes. Proposing costs a
tenth of running, so it pays to drop most proposals in favour of those in fresher buckets.
"""

import mmap
from collections.abc import Sequence
from random import Random

from neuri.graph import Graph

_CELLS = 1 << 21
_SPACING = 1_000_003  # Between the cells of two origins for one graph.
_ACCEPTED = 0.25  # The share of proposals that is run.
_ADAPTATION = 0.002


class Buckets:
    def __init__(self, origins: Sequence[str]) -> None:
        self._offsets = {origin: number * _SPACING for number, origin in enumerate(origins)}
        # Each bucket's CPU seconds since its last find. The last cell has the seconds at which a
        # proposal has even odds, and adapts so that the accepted share stays the same.
        self._dry = memoryview(mmap.mmap(-1, 8 * (_CELLS + 1))).cast("d")
        self._dry[-1] = 1e-3

    def accepts(self, graph: Graph, origin: str, random: Random) -> bool:
        dry, even = self._dry[self._cell(graph, origin)], self._dry[-1]
        accepted = random.random() * (even + dry) <= even
        self._dry[-1] = max(even * (1 + _ADAPTATION * (_ACCEPTED - accepted)), 1e-4)
        return accepted

    def charge(self, graph: Graph, origin: str, seconds: float, found: bool) -> None:
        cell = self._cell(graph, origin)
        self._dry[cell] = 0.0 if found else self._dry[cell] + seconds

    def _cell(self, graph: Graph, origin: str) -> int:
        return (graph.bucket + self._offsets[origin]) % _CELLS
