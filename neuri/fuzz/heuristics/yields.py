"""What each origin of graphs has lately earned, and for how much CPU time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neuri.fuzz.heuristics.shared import shared_array

# What was earned this many finds ago counts half: an origin dries up as its sites are taken.
_HALF_LIFE = 1000
# An origin starts as if it had made this many finds at the average rate.
_PRIOR_FINDS = 5
# A find counts by its number of sites, with a cap so that one lucky graph does not decide.
_USUAL_SITES, _MOST_SITES = 15, 150


class Yields:
    def __init__(self, origins: Sequence[str]) -> None:
        self._columns = {origin: column for column, origin in enumerate(origins)}
        self._table = shared_array(4, len(origins))
        # Memory views are quicker than NumPy for one cell at a time.
        self._runs, self._seconds, self._sites, self._diversity = (row.data for row in self._table)

    def charge(self, origin: str, seconds: float, new_sites: int, diverse: bool) -> None:
        column = self._columns[origin]
        self._runs[column] += 1
        self._seconds[column] += seconds
        self._diversity[column] += diverse
        if new_sites:
            self._table *= 0.5 ** (1 / _HALF_LIFE)
            self._sites[column] += min(new_sites, _MOST_SITES) / _USUAL_SITES

    def scores(self, mutators: Sequence[str]) -> list[float]:
        """COMET's reward: half for new sites, and half for new inputs, parameters or sequences.

        Each half is relative to its average, and per second. With thousands of operators nearly
        every insertion makes a new pair, and raw counts of those would drown the sites.
        """
        _, seconds, sites, diversity = self._select(mutators)
        scores = (_relative(sites, seconds) + np.sqrt(_relative(diversity, seconds))) / 2
        return list(scores.tolist())

    def weights(
        self, groups: Sequence[Sequence[str]], shares: Sequence[float], steady: Sequence[bool]
    ) -> list[float]:
        """How often to draw each group of origins, so that its time follows share times yield.

        A `steady` group is not there for new sites, and keeps its share when it finds none.
        """
        runs, seconds, sites, _ = np.array([self._select(group).sum(1) for group in groups]).T
        usual_cost = seconds.sum() / runs.sum() if seconds.any() else 1.0
        costs = (seconds + usual_cost) / (runs + 1)
        yields = np.maximum(_relative(sites, seconds), steady)
        return list((np.array(shares) * yields / costs).tolist())

    def _select(self, origins: Sequence[str]) -> NDArray[np.float64]:
        return self._table[:, [self._columns[origin] for origin in origins]]


def _relative(finds: NDArray[np.float64], seconds: NDArray[np.float64]) -> NDArray[np.float64]:
    """Finds per second, where the average is 1."""
    if not finds.any() or not seconds.any():
        return np.ones(len(finds))
    expected = seconds * finds.sum() / seconds.sum()
    return np.asarray((finds + _PRIOR_FINDS) / (expected + _PRIOR_FINDS))
