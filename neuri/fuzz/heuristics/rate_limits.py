"""Lets only one graph in many use a very slow variant, such as `max-autotune`."""

from collections.abc import Collection, Mapping

from neuri.fuzz.heuristics.shared import shared_array


class RateLimits:
    def __init__(self, intervals: Mapping[str, int]) -> None:
        self._intervals = intervals
        self._waits = shared_array(len(intervals))  # Graphs until each variant may run again.

    def admit(self, variants: Collection[str]) -> bool:
        """Whether a graph with these variants may be judged. If so, it is counted."""
        wanted = [variant in variants for variant in self._intervals]
        if (self._waits[wanted] > 0).any():
            return False
        self._waits[wanted] = [n for name, n in self._intervals.items() if name in variants]
        self._waits -= 1
        return True
