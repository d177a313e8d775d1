"""Chooses parents from a corpus by their yield per CPU second."""

import numpy as np
from numpy.typing import NDArray

from neuri.fuzz.heuristics.shared import shared_array

# Entries past this many are kept on disk, and not mutated.
CAPACITY = 1 << 22
# An untried entry is credited with one find in this many runs of its own cost.
_PRIOR_RUNS = 20
# No run is cheaper than our own work around it.
_LEAST_COST = 1e-4


class Scheduler:
    def __init__(self) -> None:
        self._size = 0
        self._finds, self._seconds, self._prior, self._general = shared_array(4, CAPACITY)

    def add(self, cost: float, reserved: bool = False) -> None:
        """Adds the next place, for a parent that takes `cost` CPU seconds to run.

        A `reserved` one is drawn only `among` given places.
        """
        self._general[self._size] = not reserved
        self._prior[self._size] = _PRIOR_RUNS * max(cost, _LEAST_COST)
        self._size += 1

    def charge(self, parent: int, seconds: float, found: bool) -> None:
        self._seconds[parent] += seconds
        if found:
            self._finds[parent] += 1

    def draw(self, count: int, seed: int, among: list[int] | None = None) -> list[int]:
        """Places in the corpus, each in proportion to its finds per second so far."""
        weights = self._weights()
        weights = weights * self._general[: self._size] if among is None else weights[among]
        if not weights.any():
            return []
        bounds = np.cumsum(weights)
        points = np.random.default_rng(seed).random(count) * bounds[-1]
        drawn = np.searchsorted(bounds, points)
        return list(map(int, drawn if among is None else np.take(among, drawn)))

    def _weights(self) -> NDArray[np.float64]:
        size = self._size
        return np.asarray((1 + self._finds[:size]) / (self._prior[:size] + self._seconds[:size]))
