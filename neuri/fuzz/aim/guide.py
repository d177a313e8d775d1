"""Shifts a target's time to the sources whose graphs come closest to a change."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from neuri.fuzz.aim.change import Change
from neuri.fuzz.heuristics.shared import shared_array
from neuri.fuzz.sources.base import Candidate, Candidates, Source

# A source starts as if so many of its graphs had come this close.
_PRIOR_RUNS, _SUITED_PRIOR, _OTHER_PRIOR = 8, 1.0, 0.1
_SUITED_FACTOR = 3  # On the share of a source that suits the changed files.
_LEAST_FACTOR = 0.01
_PROGRAMS = 16  # A program is the one of so many that has the rarest of the change's words.


class Guide:
    def __init__(self, change: Change, origins: Sequence[str], own: Sequence[str]) -> None:
        """`own` are the origins of the sources that were made for the change."""
        self._change = change
        self._columns = {origin: column for column, origin in enumerate(origins)}
        self._own, self._suited = set(own), set(change.region.origins)
        self._runs, self._scores = shared_array(2, len(origins))
        self._words: Counter[str] = Counter()  # In how many programs each has been.

    def note(self, origin: str, closeness: float) -> None:
        self._runs[self._columns[origin]] += 1
        self._scores[self._columns[origin]] += closeness**2

    def factor(self, source: Source) -> float:
        """On the source's share of the time."""
        columns = [self._columns[origin] for origin in source.origins]
        is_suited = not self._suited.isdisjoint(source.origins)
        prior = _SUITED_PRIOR if is_suited or self._own & set(source.origins) else _OTHER_PRIOR
        score = self._scores[columns].sum() + _PRIOR_RUNS * prior
        mean = float(score / (self._runs[columns].sum() + _PRIOR_RUNS))
        return max(mean, _LEAST_FACTOR) * (_SUITED_FACTOR if is_suited else 1)

    def steered(self, stream: Candidates) -> Candidates:
        """Making a program costs a small part of compiling it."""
        for candidate in stream:
            if candidate and candidate.graph.has_code and self._change.words:
                rivals = filter(None, islice(stream, _PROGRAMS - 1))
                yield max([candidate, *rivals], key=self._promise)
            else:
                yield candidate

    def _promise(self, candidate: Candidate) -> float:
        code = candidate.graph.program().code.lower()
        words = self._change.words & {word.strip("_") for word in re.findall(r"\w+", code)}
        self._words.update(words)
        return sum(1 / self._words[word] for word in sorted(words))
