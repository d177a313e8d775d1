"""Counts the rewrites of a compiler that fire."""

from collections.abc import Iterable
from math import isqrt

from neuri.fuzz.search.shared import Tally


class Firings:
    """How often each rewrite of a compiler has fired. Many share all of their Python code."""

    def __init__(self) -> None:
        self._counts = Tally()

    def note(self, fired: Iterable[str]) -> tuple[int, int]:
        """How many fired for the first time, and how many earn a reward: ever fewer with use."""
        counts = list(map(self._counts.add, fired))
        return counts.count(1), sum(isqrt(count) ** 2 == count for count in counts)
