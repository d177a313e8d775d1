"""Chains of operators that a compiler fuses into loops, at sizes that it vectorises and tiles."""

from random import Random

from neuri.fuzz.sources.base import Candidate, Candidates, Source
from neuri.graph import Graph

# Only graphs with enough work for several threads can show a fault of a parallel loop.
_PARALLEL_ELEMENTS, _PARALLEL_SHARE = 2048, 0.4


class FusedLoops(Source):
    origins = ("fused_loops",)
    aims_at_faults = True

    def candidates(self, random: Random) -> Candidates:
        while program := self.context.library.fusable_chain(random):
            graph = Graph(program)
            is_parallel = graph.elements >= _PARALLEL_ELEMENTS and random.random() < _PARALLEL_SHARE
            yield Candidate(graph, "fused_loops", True, variant="parallel" if is_parallel else None)
