"""Chooses parents from a corpus by their yield per CPU second."""

import numpy as np

from neuri.fuzz.messages import Parent
from neuri.fuzz.search.shared import shared_array
from neuri.graph import Graph

# Entries past this many are kept on disk, and not mutated.
_CAPACITY = 1 << 22
# An untried entry is credited with one find in so many runs of its own cost.
_PRIOR_RUNS = 20
# No run is cheaper than our own work around it.
_LEAST_COST = 1e-4


class Scheduler:
    def __init__(self) -> None:
        self.graphs: list[Graph] = []
        self.lineages: list[str] = []
        self._finds, self._seconds, self._prior = shared_array(3, _CAPACITY)

    def __getitem__(self, index: int) -> Parent:
        return Parent(self.graphs[index], self.lineages[index], index)

    def add(self, graph: Graph, lineage: str, cost: float) -> None:
        if len(self.graphs) < _CAPACITY:
            self._prior[len(self.graphs)] = _PRIOR_RUNS * max(cost, _LEAST_COST)
            self.graphs.append(graph)
            self.lineages.append(lineage)

    def charge(self, parent: int, seconds: float, found: bool) -> None:
        self._seconds[parent] += seconds
        if found:
            self._finds[parent] += 1

    def draw(self, count: int, seed: int, among: list[int] | None = None) -> list[int]:
        """Indices into `graphs`, each in proportion to its finds per second so far."""
        size = len(self.graphs)
        weights = (1 + self._finds[:size]) / (self._prior[:size] + self._seconds[:size])
        bounds = np.cumsum(weights if among is None else weights[among])
        points = np.random.default_rng(seed).random(count) * bounds[-1]
        drawn = np.searchsorted(bounds, points)
        return list(map(int, drawn if among is None else np.take(among, drawn)))
