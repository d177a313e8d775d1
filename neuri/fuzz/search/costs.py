"""Learns which operators are slow to compile. A few take twenty times as long as the rest."""

import zlib

from neuri.fuzz.search.shared import shared_array
from neuri.graph import Graph

# Operators are hashed, and with this many cells few share one.
_CELLS = 1 << 16


class Costs:
    def __init__(self, usual_seconds: float) -> None:
        self._usual = usual_seconds
        self._excess = shared_array(_CELLS)  # In usual compiles.

    def note(self, graph: Graph, seconds: float) -> None:
        """Shares the time beyond the usual among the graph's operators, as a running average."""
        cells = _cells(graph)
        excess = max(seconds / self._usual - 1, 0) / max(len(cells), 1)
        self._excess[cells] = (self._excess[cells] + excess) / 2

    def slowness(self, graph: Graph) -> float:
        """About how many usual compiles the graph costs."""
        return 1 + float(self._excess[_cells(graph)].sum())


def _cells(graph: Graph) -> list[int]:
    return [zlib.crc32(api.encode()) % _CELLS for api in graph.apis]
