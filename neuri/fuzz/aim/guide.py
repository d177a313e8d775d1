"""Shifts a target's time to the sources whose graphs come closest to a change."""

from collections.abc import Sequence

from neuri.fuzz.aim.change import CHANGED, Change
from neuri.fuzz.heuristics.shared import shared_array
from neuri.fuzz.sources.base import Source

# A source starts as if so many of its graphs had come this close.
_PRIOR_RUNS, _SUITED_PRIOR, _OTHER_PRIOR = 8, 1.0, 0.1
_SUITED_FACTOR = 3  # On the share of a source that suits the changed files.
_LEAST_FACTOR = 0.01


def worth(closeness: float) -> float:
    """Up to 1. Most graphs of some kinds enter a changed function, so that counts for little."""
    return closeness / 2 if closeness >= CHANGED else closeness**4


class Guide:
    def __init__(self, change: Change, origins: Sequence[str], own: Sequence[str]) -> None:
        """`own` are the origins of the sources that were made for the change."""
        self._columns = {origin: column for column, origin in enumerate(origins)}
        self._own, self._suited = set(own), set(change.region.origins)
        self._runs, self._scores = shared_array(2, len(origins))

    def note(self, origin: str, closeness: float) -> None:
        self._runs[self._columns[origin]] += 1
        self._scores[self._columns[origin]] += worth(closeness)

    def factor(self, source: Source) -> float:
        """On the source's share of the time."""
        columns = [self._columns[origin] for origin in source.origins]
        is_suited = not self._suited.isdisjoint(source.origins)
        prior = _SUITED_PRIOR if is_suited or self._own & set(source.origins) else _OTHER_PRIOR
        score = self._scores[columns].sum() + _PRIOR_RUNS * prior
        mean = float(score / (self._runs[columns].sum() + _PRIOR_RUNS))
        return max(mean, _LEAST_FACTOR) * (_SUITED_FACTOR if is_suited else 1)
