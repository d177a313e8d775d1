"""Graphs that the rules generate from nothing, as NeuRI does."""

from itertools import chain, repeat
from random import Random

from neuri._core import Generator
from neuri.fuzz.sources.base import Candidate, Candidates, Source

# A batch's first proposals come in rounds: one graph of the operators that the target has, and some
# of all. It turns most of those down unseen, and the rest give refused operators another chance.
_ROUNDS, _FROM_ALL_RULES = 80, 6


class Generation(Source):
    origins = ("generate",)

    def candidates(self, random: Random) -> Candidates:
        catalogue, supported = self.context.catalogue, self.context.supported
        idioms = self.context.library.idioms
        whole = narrow = Generator(catalogue.rules, random.getrandbits(64), idioms)
        if rules := supported and supported.current(catalogue.wrong):
            narrow = Generator(rules, random.getrandbits(64), idioms)
        turns = chain([narrow, *[whole] * _FROM_ALL_RULES] * _ROUNDS, repeat(narrow))
        while catalogue.has_rules:
            graphs = [next(turns).generate(nodes) for nodes in self.sizes(random)]
            yield from (Candidate(graph, "generate", True) for graph in graphs)

    def sizes(self, random: Random) -> list[int]:
        """The number of nodes of each of the next graphs."""
        return [random.randint(2, self.context.most_nodes)]


class NeuriSearch(Generation):
    def sizes(self, random: Random) -> list[int]:
        # Many graphs at once, since each run drives the generator out of the processor's caches.
        return [5] * 16
