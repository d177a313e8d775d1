"""Calls of any operator, but mostly of those that models use and compilers rewrite."""

from collections import Counter
from itertools import accumulate
from random import Random

from neuri.fuzz.sources.catalogue import Catalogue
from neuri.graph import Graph

_COMMON_SHARE = 0.6  # The share of calls that goes to the seeds' operators.


class CommonApis:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._uses: Counter[str] = Counter()  # In how many seeds each API is.
        self._bounds: list[float] = []

    def note_seed(self, seed: Graph) -> None:
        self._uses.update(sorted(set(seed.apis)))
        self._bounds = []

    def instance(self, random: Random) -> Graph | None:
        if not self._uses or random.random() >= _COMMON_SHARE:
            return self._catalogue.any_instance(random)
        # An API's weight grows slowly with its uses, since dozens of seeds may spell one fusion.
        self._bounds = self._bounds or list(accumulate(n**0.25 for n in self._uses.values()))
        [api] = random.choices(list(self._uses), cum_weights=self._bounds)
        return self._catalogue.instance_of(api, random)
