"""Mutants of the corpus."""

from random import Random

from neuri._core import MUTATORS
from neuri.fuzz.heuristics.mcmc import MutatorChain
from neuri.fuzz.sources.base import Candidates, Parent, Source
from neuri.graph.lineage import extended

# Several for each parent, since matching a parent against the rules is then paid for once.
_MUTANTS_PER_PARENT = 6
_PARENTS_PER_DRAW = 256
# Without guidance the corpus has only the seeds, so records stand in for this share of parents.
_RECORD_SHARE = 0.9
_CROP = MUTATORS.index("crop")


class Mutation(Source):
    origins = tuple(MUTATORS)

    def candidates(self, random: Random) -> Candidates:
        context, mutator = self.context, self.context.mutator(random)
        scores = context.yields.scores(MUTATORS) if context.mcmc else [1.0] * len(MUTATORS)
        chain = MutatorChain(scores, random)
        while places := context.scheduler.draw(_PARENTS_PER_DRAW, random.getrandbits(64)):
            for place in places:
                parent, donor = self._parent(place, random), random.choice(context.corpus).graph
                donor = parent.graph if donor.has_code else donor
                is_large = len(parent.graph) > context.largest_parent
                if is_large and (piece := mutator.mutate(parent.graph, _CROP, donor)):
                    parent = Parent(piece[0], extended(parent.lineage, "crop"), parent.place)
                kinds = [chain.next() for _ in range(_MUTANTS_PER_PARENT)]
                yield from [parent.mutant(mutator, kind, donor) for kind in kinds]

    def _parent(self, place: int, random: Random) -> Parent:
        if not self.context.guided and random.random() < _RECORD_SHARE:
            record = self.context.catalogue.any_record(random)
            if record is not None:
                return Parent(record, "record")
        return self.context.corpus[place]
