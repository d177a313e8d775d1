"""What each origin of graphs has lately earned, and for how much CPU time."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from neuri.fuzz.heuristics.shared import shared_array

# What was earned this many finds ago counts half: an origin dries up as its sites are taken.
_HALF_LIFE = 1000
# An origin starts as if it had made this many finds at the average rate.
_PRIOR_FINDS = 5
# A find counts by its number of sites, with a cap so that one lucky graph does not decide.
_USUAL_SITES, _MOST_SITES = 15, 150
# A source starts as if it had led to this many findings at the average rate. Its findings change
# its time within these factors, since the next fault may be of another kind.
_PRIOR_FINDINGS, _REWARDS = 3, (0.5, 3)
_CATCHING_UP = 0.25, 4

_Array: TypeAlias = NDArray[np.float64]
_Groups: TypeAlias = Sequence[Sequence[str]]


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

    def spend(self, origin: str, seconds: float) -> None:
        """Books time that is no run's, such as that of choosing a graph."""
        self._seconds[self._columns[origin]] += seconds

    def mean_seconds(self) -> float:
        """Of a run of any origin. 0 before the first."""
        runs, seconds = self._table[:2].sum(1)
        return float(seconds / runs) if runs else 0.0

    def scores(self, mutators: Sequence[str]) -> list[float]:
        """COMET's reward: half for new sites, and half for new inputs, parameters or sequences.

        Each half is relative to its average, and per second. With thousands of operators nearly
        every insertion makes a new pair, and raw counts of those would drown the sites.
        """
        _, seconds, sites, diversity = self._select(mutators)
        scores = (_relative(sites, seconds) + np.sqrt(_relative(diversity, seconds))) / 2
        return list(scores.tolist())

    def times(self, groups: _Groups, shares: Sequence[float], steady: Sequence[bool]) -> _Array:
        """The CPU time that each group of origins is due: its share times its yield.

        A `steady` group is not there for new sites, and keeps its share when it finds none.
        """
        _, seconds, sites, _ = self._totals(groups)
        return np.asarray(np.array(shares) * np.maximum(_relative(sites, seconds), steady))

    def rewards(self, groups: _Groups, findings: Mapping[str, int]) -> _Array:
        """A factor on each group's time, for its findings per second."""
        counts = np.array([sum(findings.get(origin, 0) for origin in group) for group in groups])
        rates = _relative(counts, self._totals(groups)[1], _PRIOR_FINDINGS)
        return rates.clip(*_REWARDS)

    def weights(self, groups: _Groups, times: _Array, catch_up: bool = False) -> list[float]:
        """How often to draw each group, so that it gets its part of `times`.

        A draw may be turned down, or lose to a rival. With `catch_up`, a group that has had less
        than its part is therefore drawn more often, and one that has had more less often.
        """
        runs, seconds, _, _ = self._totals(groups)
        usual_cost = seconds.sum() / runs.sum() if runs.any() and seconds.any() else 1.0
        weights = times * (runs + 1) / (seconds + usual_cost)
        if catch_up and times.any():
            due = seconds.sum() * times / times.sum()
            weights *= (((due + usual_cost) / (seconds + usual_cost)) ** 3).clip(*_CATCHING_UP)
        return list(weights.tolist())

    def _totals(self, groups: _Groups) -> _Array:
        return np.array([self._select(group).sum(1) for group in groups]).T

    def _select(self, origins: Sequence[str]) -> _Array:
        return self._table[:, [self._columns[origin] for origin in origins]]


def capped(times: _Array, among: NDArray[np.bool_], most: float) -> _Array:
    """The times, with those `among` scaled down until they are at most this share of all."""
    inside, outside = times[among].sum(), times[~among].sum()
    if not outside or inside <= most * (inside + outside):
        return times
    return np.where(among, times * most / (1 - most) * outside / inside, times)


def _relative(finds: _Array, seconds: _Array, prior: float = _PRIOR_FINDS) -> _Array:
    """Finds per second, where the average is 1."""
    if not finds.any() or not seconds.any():
        return np.ones(len(finds))
    expected = seconds * finds.sum() / seconds.sum()
    return np.asarray((finds + prior) / (expected + prior))
