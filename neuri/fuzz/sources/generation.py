"""Graphs that the rules generate from nothing, as NeuRI does."""

from random import Random

from neuri._core import Generator
from neuri.fuzz.sources.base import Candidate, Candidates, Source


class Generation(Source):
    origins = ("generate",)

    def candidates(self, random: Random) -> Candidates:
        catalogue = self.context.catalogue
        generator = Generator(catalogue.rules, random.getrandbits(64), self.context.library.idioms)
        while catalogue.has_rules:
            graphs = [generator.generate(nodes) for nodes in self.sizes(random)]
            yield from (Candidate(graph, "generate", True) for graph in graphs)

    def sizes(self, random: Random) -> list[int]:
        """The number of nodes of each of the next graphs."""
        return [random.randint(2, self.context.most_nodes)]


class NeuriSearch(Generation):
    def sizes(self, random: Random) -> list[int]:
        # Many graphs at once, since each run drives the generator out of the processor's caches.
        return [5] * 16
