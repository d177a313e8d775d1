"""Shares time among the relations of an eager target, by their new suspects per second."""

from collections.abc import Sequence
from random import Random

import numpy as np
from numpy.typing import NDArray

from neuri.fuzz.heuristics.shared import SharedCounter, shared_array
from neuri.graph import Graph

# A relation starts as if it had brought one new suspect in this long.
_PRIOR_SECONDS = 2.0
# A relation that has long found nothing still gets this share of the best one's time.
_LEAST_YIELD = 0.1
# What one run of a relation costs until it is measured, or if the clock must not be read.
USUAL_SECONDS = 0.003
# A longer run paid for starting a process, or is too rare to judge a relation by.
_MOST_SECONDS = 1.0


class RelationYields:
    def __init__(self, relations: Sequence[str]) -> None:
        self._columns = {name: column for column, name in enumerate(relations)}
        self._finds, self._seconds, self._runs, self._compared = shared_array(4, len(relations))
        self._suspects = SharedCounter()  # By relation and operator.

    def draw(self, suitable: Sequence[str], random: Random) -> list[str]:
        """Some of the relations, and always the best."""
        chances = self._chances(suitable)
        return [
            name for name, each in zip(suitable, chances, strict=True) if random.random() < each
        ]

    def ranked(self, suitable: Sequence[str], random: Random) -> list[str]:
        """All of them, in an order where each comes first in proportion to its chance.

        One that the library mostly refuses, such as a layout with few kernels, comes later.
        """
        columns = [self._columns[name] for name in suitable]
        compares = (self._compared[columns] + 1) / (self._runs[columns] + 1)
        waits = [random.expovariate(each) for each in self._chances(suitable) * compares]
        return [name for _, name in sorted(zip(waits, suitable, strict=True))]

    def charge(self, relation: str, seconds: float, compared: bool = True) -> None:
        self._seconds[self._columns[relation]] += min(seconds, _MOST_SECONDS)
        self._runs[self._columns[relation]] += 1
        self._compared[self._columns[relation]] += compared

    def credit(self, relation: str, suspect: Graph) -> float:
        """Books a suspect, and returns how new it is, from 0 to 1.

        One faulty operator makes suspects of any number of graphs. So the nth suspect that has the
        same operator counts 1/n², and all of them together count less than two.
        """
        counts = [self._suspects.add(f"{relation} {api}") for api in set(suspect.apis)]
        novelty = 1 / max(counts, default=1) ** 2
        self._finds[self._columns[relation]] += novelty
        return novelty

    def _chances(self, suitable: Sequence[str]) -> NDArray[np.float64]:
        """Such that each relation's time is in proportion to its yield. The best has 1."""
        columns = [self._columns[name] for name in suitable]
        seconds = self._seconds[columns]
        yields = (self._finds[columns] + 1) / (seconds + _PRIOR_SECONDS)
        costs = (seconds + USUAL_SECONDS) / (self._runs[columns] + 1)
        chances = yields.clip(_LEAST_YIELD * yields.max(initial=0)) / costs
        return np.asarray(chances / chances.max(initial=0))
