"""Each recorded call that ships with the rules, once in a campaign."""

from random import Random

from neuri.fuzz.sources.base import Candidate, Candidates, Source


class Records(Source):
    origins = ("record",)
    droppable = False  # A record that was dropped would never come again.

    def candidates(self, random: Random) -> Candidates:
        catalogue = self.context.catalogue
        for place in self.context.places("record", len(catalogue.records)):
            graph = catalogue.record(place)
            yield None if graph is None else Candidate(graph, "record", True)
