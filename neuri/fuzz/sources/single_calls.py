"""One-node graphs, each a fresh solution of a rule."""

from random import Random

from neuri.fuzz.sources.base import Candidate, Candidates, Source


class SingleCalls(Source):
    origins = ("rule",)

    def candidates(self, random: Random) -> Candidates:
        while self.context.catalogue.has_rules:
            graph = self.context.catalogue.any_instance(random)
            yield None if graph is None else Candidate(graph, "rule", True)
