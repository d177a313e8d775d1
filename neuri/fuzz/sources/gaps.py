"""Chains of layers that cover what COMET's measures of diversity still lack."""

from random import Random

from neuri._core import GapFiller
from neuri.fuzz.sources.base import Candidate, Candidates, Source

# A campaign can cover a space with up to this many pairs of layers, such as Keras's.
_FINITE_SPACE = 50_000


class Gaps(Source):
    origins = ("gap",)
    droppable = False  # Each graph is built to add something.

    def candidates(self, random: Random) -> Candidates:
        context = self.context
        rules, idioms = context.catalogue.rules, context.library.idioms
        filler = GapFiller(rules, idioms, context.diversity, random.getrandbits(64))
        while True:
            graph = filler.fill(context.most_nodes)
            yield None if graph is None else Candidate(graph, "gap", True)

    def least_share(self) -> float:
        """The filler declines more often as the gaps close, which gives this share back."""
        *_, (_, possible_pairs) = self.context.diversity.counts()
        return 0.5 if possible_pairs <= _FINITE_SPACE else 0.0

    def note_taken(self, candidate: Candidate) -> None:
        """Lowers the worth of the graph's gaps, or one that never runs would be sought for ever."""
        # A judged target does this itself, for the graphs of every source.
        if candidate.origin == "gap" and self.context.eager_corpus is None:
            self.context.diversity.attempt(candidate.graph)
