"""Reads a target's choices off its results, checks them against their laws, and replays them."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property
from itertools import tee

import numpy as np

from neuri.libraries.common.laws import REPLAYS, Guide, Shown
from neuri.oracle.compare import allowance, distance, mismatches, tolerance
from neuri.stages.observation import Array, Observation, Place, Run, Value

_GROSS = 0.05  # As a share of a tensor's largest element. Rounding stays well below it.


class Choices:
    def __init__(
        self,
        audit: Observation,
        expected: Observation,
        actual: Observation,
        replay: Callable[[Guide], Run],
    ) -> None:
        self._audit, self._expected, self._actual, self._replay = audit, expected, actual, replay
        self._same_draws = actual.keeps_draws and actual.random_states == expected.random_states
        self._replays = tee(self._replayed(), 1)[0]
        self.failed = False  # Every replay raised.

    def replays(self) -> Iterator[Observation]:
        """The same runs each time. There is only one if the target shows all its choices."""
        return copy(self._replays)

    def impossible(self, place: Place) -> Iterator[tuple[str, Array]]:
        """What a law states, and the elements at this place that break it."""
        if (origins := self._origins(place)) is None:
            return
        for number, shown in self._shown.items():
            law = self._audit.laws[number][1]
            with np.errstate(all="ignore"):
                masks = law.impossible(shown)
            for output, start, _ in self._outputs(number):
                if output in masks:
                    yield law.statement, np.isin(origins, start + np.flatnonzero(masks[output]))

        if self._audit.values[place].chosen and self._contradicted:
            yield f"consistent with {self._contradicted}", origins > 0

    @cached_property
    def _contradicted(self) -> Place | None:
        """Where the target gives eager mode's value, though its own choice leads to another."""
        run = next(self.replays(), None) if self._shown else None
        if run is None or run.control_taints:
            return None
        followed, downstream = True, None
        for place, theirs in self._actual.values.items():
            origins, again = self._origins(place), run.values.get(place)
            if origins is None or again is None or again.data.shape != origins.shape:
                continue
            apart = _are_far_apart(again, theirs)
            for unsettled in (*again.chosen.values(), *again.undefined.values()):
                apart &= ~unsettled
            followed &= not (apart & (origins > 0)).any()
            eager = self._expected.values.get(place)
            if eager and eager.data.shape == origins.shape:
                stale = apart & ~mismatches(eager, theirs)
                if (stale & (origins > 0)).any():
                    return place
                downstream = downstream or (place if stale.any() else None)
        return downstream if followed else None

    def _replayed(self) -> Iterator[Observation]:
        ran = False
        for number in range(REPLAYS):
            run = self._replay(Guide(number, self._shown, self._same_draws, self._actual.clamps))
            if isinstance(run, Observation):
                ran = True
                yield run
                if not any(value.chosen for value in run.values.values()):
                    return
        self.failed = not ran

    @cached_property
    def _shown(self) -> dict[int, Shown]:
        found: dict[int, Shown] = {}
        for place, value in self._actual.values.items():
            if (origins := self._origins(place)) is None:
                continue
            for number, (_, law) in enumerate(self._audit.laws):
                for output, start, end in self._outputs(number):
                    if (inside := (origins >= start) & (origins < end)).any():
                        shown = found.setdefault(number, _unseen(law.outputs))[output]
                        shown.put(origins[inside] - start, value.data[inside].astype(shown.dtype))
        return found

    def _origins(self, place: Place) -> Array | None:
        ours, theirs = self._audit.values.get(place), self._actual.values[place]
        if ours is None or ours.origins is None or ours.data.shape != theirs.data.shape:
            return None
        return None if place in self._actual.borrowed else np.asarray(ours.origins)

    def _outputs(self, number: int) -> Iterator[tuple[int, int, int]]:
        """Each output of a law, and the range of its origins."""
        start, law = self._audit.laws[number]
        for output, values in law.outputs.items():
            yield output, start, start + values.size
            start += values.size


def _are_far_apart(ours: Value, theirs: Value) -> Array:
    limit = allowance(ours.data, _GROSS, 1e-3).max(initial=0) if tolerance(ours.dtype) else 0
    return np.asarray(distance(ours.data, theirs.data) > limit)


def _unseen(outputs: dict[int, Array]) -> Shown:
    return {number: np.ma.array(each, mask=True, copy=True) for number, each in outputs.items()}
