"""Keeps the variants that cost as much as dozens of graphs to a small share of them."""

from collections.abc import Collection, Mapping

from neuri.fuzz.search.shared import shared_array


class Rations:
    def __init__(self, intervals: Mapping[str, int]) -> None:
        self._intervals = intervals
        self._waits = shared_array(len(intervals))  # Graphs until each is due again.

    def admit(self, variants: Collection[str]) -> bool:
        """Whether a graph with these variants may be judged. If so, it is counted."""
        wanted = [variant in variants for variant in self._intervals]
        if (self._waits[wanted] > 0).any():
            return False
        self._waits[wanted] = [n for name, n in self._intervals.items() if name in variants]
        self._waits -= 1
        return True
