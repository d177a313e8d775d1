"""Turns proposals away from where the search has long found nothing.

A niche is one origin applied to one API, with one set of layouts and modes. Proposing costs a tenth
of running, so it pays to drop most proposals for those in fresher niches.
"""

import mmap
from random import Random

from neuri.graph import Graph

_CELLS = 1 << 21
_SPACING = 1_000_003  # Between the cells of two origins for one graph.
_ACCEPTED = 0.25
_ADAPTATION = 0.002


class Niches:
    def __init__(self) -> None:
        # The CPU seconds that each has had since its last find. Last comes the number of them at
        # which a proposal has even odds, which adapts so that the accepted share stays the same.
        self._dry = memoryview(mmap.mmap(-1, 8 * (_CELLS + 1))).cast("d")
        self._dry[-1] = 1e-3

    def accepts(self, graph: Graph, origin: int, random: Random) -> bool:
        dry, even = self._dry[_cell(graph, origin)], self._dry[-1]
        accepted = random.random() * (even + dry) <= even
        self._dry[-1] = max(even * (1 + _ADAPTATION * (_ACCEPTED - accepted)), 1e-4)
        return accepted

    def charge(self, graph: Graph, origin: int, seconds: float, found: bool) -> None:
        cell = _cell(graph, origin)
        self._dry[cell] = 0.0 if found else self._dry[cell] + seconds


def _cell(graph: Graph, origin: int) -> int:
    return (graph.niche + origin * _SPACING) % _CELLS
