"""COMET's choice of mutator: a Markov chain over the mutators, ranked by their rewards."""

from collections.abc import Sequence
from random import Random

# COMET's p = 0.4 gives the last of its eight mutators 0.6 ** 7 of the first one's draws. We keep
# that ratio for any number of mutators. With COMET's p, most of ours would never be drawn.
_SPREAD = 0.6**7


class MutatorChain:
    def __init__(self, scores: Sequence[float], random: Random) -> None:
        order = sorted(range(len(scores)), key=lambda mutator: (-scores[mutator], random.random()))
        self._ranks = [order.index(mutator) for mutator in range(len(scores))]
        # 1 - p. Equal scores say nothing, so then every proposal is accepted.
        self._stay = 1.0 if min(scores) == max(scores) else _SPREAD ** (1 / (len(scores) - 1))
        self._random = random
        self._current = order[0]

    def next(self) -> int:
        """One Metropolis-Hastings step: propose any mutator, and accept by the change in rank."""
        random = self._random.random
        proposed = int(random() * len(self._ranks))
        if random() < self._stay ** (self._ranks[proposed] - self._ranks[self._current]):
            self._current = proposed
        return self._current
