"""COMET's search, as the paper has it."""

from collections.abc import Iterator
from random import Random
from typing import Any

import numpy as np

from neuri._core import MUTATORS, Mutator
from neuri.fuzz.messages import Candidate
from neuri.fuzz.search.pool import SeedPool
from neuri.fuzz.search.shared import shared_array
from neuri.graph import Graph
from neuri.libraries.common.library import Backend

COMET_MUTATORS = MUTATORS.index("connect") + 1
_MOST_PLACES = 10
_P = 0.4


class CometSearch:
    def __init__(self, pool: SeedPool, backend: Backend) -> None:
        self._pool = pool
        self._backend = backend
        self._rewards, self._mutants = shared_array(2, COMET_MUTATORS)
        self._last = 0

    def mutants(self, mutator: Mutator, random: Random) -> Iterator[Candidate | None]:
        while True:
            parent, kind = self._pool.draw(random), self.next_mutator(random)
            places = random.randint(1, _MOST_PLACES)
            if parent and (mutant := mutator.mutate(parent.graph, kind, parent.graph, places)):
                yield parent.child(mutant[0], kind, mutant[1])
            else:
                self._mutants[kind] += 1  # Or one that cannot act would keep the top score.
                yield None

    def next_mutator(self, random: Random) -> int:
        """Proposes any other than the last, and accepts it by the change in rank."""
        scores = ((1 + self._rewards) / (1 + self._mutants)).tolist()
        proposed = (self._last + random.randrange(1, COMET_MUTATORS)) % COMET_MUTATORS
        new, old = (
            sum(other > scores[each] for other in scores) for each in (proposed, self._last)
        )
        if random.random() < (1 - _P) ** (new - old):
            self._last = proposed
        return self._last

    def reward(self, candidate: Candidate, diverse: bool, new_sites: bool) -> None:
        if candidate.origin >= COMET_MUTATORS:
            return
        self._mutants[candidate.origin] += 1
        self._rewards[candidate.origin] += (diverse + new_sites) / 2
        if (diverse or new_sites) and not gives_nan(self._backend, candidate.graph):
            self._pool.add(candidate.graph, candidate.lineage)


def gives_nan(backend: Backend, graph: Graph) -> bool:
    """Whether a result of the forward pass holds a NaN. True too if the library cannot say."""
    program = graph.program()
    try:
        values = [backend.tensor(source) for source in program.sources]
        for node in program.nodes:
            outputs = [*backend.call(node, values), *[None] * len(node.outputs)]
            values += outputs[: len(node.outputs)]
        return any(_any(values[index] != values[index]) for index in program.returns)
    except Exception as error:
        backend.classify(error)  # Raises it again if it is ours.
        return True


def _any(flags: Any) -> bool:
    return bool((flags if hasattr(flags, "any") else np.asarray(flags)).any())
