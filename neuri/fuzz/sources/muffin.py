"""Muffin's models: a structure is drawn first, and then its layers."""

from random import Random

from neuri._core import Muffin
from neuri.fuzz.sources.base import Candidate, Candidates, Source


class MuffinModels(Source):
    origins = ("muffin",)
    layers = 2, 6  # The least and the most.

    def candidates(self, random: Random) -> Candidates:
        rules, idioms = self.context.catalogue.rules, self.context.library.idioms
        muffin = Muffin(rules, idioms, self.context.diversity, random.getrandbits(64))
        while (graph := muffin.generate(random.randint(*self.layers))) is not None:
            yield Candidate(graph, "muffin", True)


class MuffinSearch(MuffinModels):
    layers = 3, 22  # Room for two cells, as in the paper.
