"""Rewards a compiler's patterns when they fire. Arcs miss that, as many share their code."""

from collections.abc import Iterable
from math import isqrt

from neuri.fuzz.heuristics.shared import SharedCounter


class PatternHits:
    def __init__(self) -> None:
        self._counts = SharedCounter()

    def note(self, fired: Iterable[str]) -> tuple[int, int]:
        """How many patterns are new, and how many earn a reward: at hits 1, 4, 9, 16 and so on."""
        counts = list(map(self._counts.add, fired))
        return counts.count(1), sum(isqrt(count) ** 2 == count for count in counts)
