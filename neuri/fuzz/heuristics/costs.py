"""Learns which operators are slow to compile. A few take twenty times as long as the rest."""

from neuri.fuzz.heuristics.shared import CELLS, cell_of, shared_array
from neuri.graph import Graph


class Costs:
    def __init__(self, usual_seconds: float) -> None:
        self._usual = usual_seconds
        self._excess = shared_array(CELLS)  # Each operator's extra time, in usual compiles.

    def note(self, graph: Graph, seconds: float) -> None:
        """Shares the time beyond the usual among the graph's operators, as a running average."""
        cells = _cells(graph)
        excess = max(seconds / self._usual - 1, 0) / max(len(cells), 1)
        self._excess[cells] = (self._excess[cells] + excess) / 2

    def slowness(self, graph: Graph) -> float:
        """About how many usual compiles the graph costs."""
        return 1 + float(self._excess[_cells(graph)].sum())


def _cells(graph: Graph) -> list[int]:
    return [cell_of(api) for api in graph.apis]
