"""What each origin of graphs has lately earned, and for how much CPU time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neuri._core import MUTATORS
from neuri.fuzz.ledger import ORIGINS
from neuri.fuzz.search.shared import shared_array

# What was earned this many finds ago counts half: an origin dries up as its sites are taken.
_HALF_LIFE = 1000
# An origin starts as if it had made this many finds at the average rate.
_PRIOR_FINDS = 5
# A find counts by its size, up to where one lucky graph would decide.
_USUAL_SITES, _MOST_SITES = 15, 150


class Yields:
    def __init__(self) -> None:
        self._table = shared_array(4, len(ORIGINS))
        # Quicker than NumPy for one cell at a time.
        self._runs, self._seconds, self._sites, self._diversity = (row.data for row in self._table)

    def charge(self, origin: int, seconds: float, new_sites: int, diverse: bool) -> None:
        self._runs[origin] += 1
        self._seconds[origin] += seconds
        self._diversity[origin] += diverse
        if new_sites:
            self._table *= 0.5 ** (1 / _HALF_LIFE)
            self._sites[origin] += min(new_sites, _MOST_SITES) / _USUAL_SITES

    def mutator_scores(self) -> list[float]:
        """COMET's reward: half for new sites, and half for new inputs, parameters or sequences.

        Each half is relative to its average, and per second. With thousands of operators nearly
        every insertion makes a new pair, and raw counts of those would drown the sites.
        """
        _, seconds, sites, diversity = self._table[:, : len(MUTATORS)]
        scores = (_relative(sites, seconds) + np.sqrt(_relative(diversity, seconds))) / 2
        return list(scores.tolist())

    def weights(
        self, groups: Sequence[Sequence[int]], shares: Sequence[float], steady: Sequence[bool]
    ) -> list[float]:
        """How often to draw each group of origins, for time by its share times its yield.

        A `steady` group is not there for new sites, and keeps its share when it finds none.
        """
        runs, seconds, sites, _ = np.array([self._table[:, group].sum(1) for group in groups]).T
        usual_cost = seconds.sum() / runs.sum() if seconds.any() else 1.0
        costs = (seconds + usual_cost) / (runs + 1)
        yields = np.maximum(_relative(sites, seconds), steady)
        return list((np.array(shares) * yields / costs).tolist())


def _relative(finds: NDArray[np.float64], seconds: NDArray[np.float64]) -> NDArray[np.float64]:
    """Finds per second, where the average is 1."""
    if not finds.any() or not seconds.any():
        return np.ones(len(finds))
    expected = seconds * finds.sum() / seconds.sum()
    return np.asarray((finds + _PRIOR_FINDS) / (expected + _PRIOR_FINDS))
