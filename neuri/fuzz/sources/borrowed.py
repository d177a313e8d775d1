"""Graphs of the fast loop's corpus, for a judged target."""

from random import Random

from neuri.fuzz.sources.base import Candidate, Candidates, Source


class Borrowed(Source):
    origins = ("borrowed",)

    def candidates(self, random: Random) -> Candidates:
        while self.context.eager_corpus:
            graph, lineage, _ = random.choice(self.context.eager_corpus)
            yield Candidate(graph, "borrowed", True, None, lineage)
