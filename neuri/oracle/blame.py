"""Finds the first step of a trace whose inputs agree and whose outputs do not, and votes on it.

The idea is Muffin's. Its fixed thresholds are replaced by ones that follow the dtype and the size
of the values, and a difference beyond them may still have an excuse.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from neuri.graph.outcome import Outcome
from neuri.oracle.compare import (
    Difference,
    allowance,
    differences,
    distance,
    near_overflow,
    type_of,
)
from neuri.oracle.evidence import Evidence
from neuri.oracle.excuses import NEGLIGIBLE, Comparison, explain
from neuri.oracle.verdict import Kind, Verdict, excused
from neuri.stages.observation import (
    Array,
    Observation,
    Phase,
    Place,
    Reach,
    Role,
    Run,
    TracedStep,
    Value,
)
from neuri.stages.stage import Blame

EXTREME = "values not finite, or near overflow"
CONVENTION = "a convention that is left to the backend"

# As shares of a tensor's largest element: how far inputs may be apart and still agree, and how far
# outputs must be apart to differ. Sums in another order stay well below the second.
_LIMITS = {"bfloat16": (2e-2, 1e-1), "float16": (3e-3, 2e-2)}
_EPSILONS = {"bfloat16": 2**-7, "float16": 2**-10}
_FINE_LIMITS = (1e-4, 1e-3)
# A step may magnify the error of its inputs this many times, up to half of its outputs' size.
_MAGNIFICATION, _GROSS = 100.0, 0.5


def blame(
    runs: Mapping[str, Observation], trusted: str | None, evidence: Callable[[str], Evidence]
) -> Verdict:
    """The verdict on runs of one case. Earlier voters are asked for evidence first."""
    verdict = Verdict(Outcome.VALID)
    steps = max((run.steps for run in runs.values()), key=len)
    for index, step in enumerate(steps):
        present = {name: run for name, run in runs.items() if step in run.steps[index : index + 1]}
        # If the inputs already differ, the step cannot be judged. The one that made them was.
        errors = {
            pair: _input_error(step, present[pair[0]], present[pair[1]])
            for pair in combinations(present, 2)
        }
        if not errors or max(errors.values()) > _limits(step, present.values())[0]:
            continue
        for place in step.writes:
            poll = _Poll(step, place, present, max(errors.values()))
            found = poll.verdict(trusted, evidence)
            if found and found.fault:
                return found
            if found and not verdict.unexamined and (found.unexamined or not verdict.dismissed):
                verdict = found
    return verdict


class _Poll:
    """The voters' values of one tensor, made from inputs that agree."""

    def __init__(
        self, step: TracedStep, place: Place, runs: Mapping[str, Observation], input_error: float
    ) -> None:
        self._step, self._place, self._runs = step, place, runs
        magnified = min(_MAGNIFICATION * input_error, _GROSS)
        summed = min(_summation_error(step, place, next(iter(runs.values()))), _GROSS)
        self._share = max(_limits(step, runs.values())[1], magnified, summed)
        self._same_inputs = not input_error
        # A copy of equal inputs has no error at all.
        self._exact = step.reach is Reach.NONE and not input_error and place.role is Role.ACTIVATION

    def verdict(self, trusted: str | None, evidence: Callable[[str], Evidence]) -> Verdict | None:
        """None if they all agree."""
        names = list(self._runs)
        split = {pair: self._difference(*pair) for pair in combinations(names, 2)}
        if not any(split.values()):
            return None
        agreeing = [pair for pair, difference in split.items() if difference is None]
        reference = trusted or (agreeing[0][0] if agreeing else names[0])
        rivals = {name: self._difference(reference, name) for name in names if name != reference}
        odd = {name: difference for name, difference in rivals.items() if difference}
        first = next(filter(None, split.values()))
        if not odd or len(agreeing) > 1:  # One voter lies between the others, and agrees with both.
            return self._dismissed(first, NEGLIGIBLE)
        if first.kind is Kind.VALUE and not (trusted or self._step.portable):
            return self._dismissed(first, CONVENTION)
        if self._exact and first.kind is Kind.VALUE:
            return self._outvoted(odd, trusted)
        if first.elements is not None:
            reached = self._reached_by_extremes(first.elements.shape)
            odd = {name: rest for name, each in odd.items() if (rest := _without(each, reached))}
            if reached.any() and ((checked := self._nan_check(first)).fault or not odd):
                return checked
            if self._overflows(reference, evidence(reference), ~reached):
                return self._dismissed(first, EXTREME)
        if first.kind is Kind.SHAPE and (breaking := self._breaking(evidence(reference))):
            return self._fault(first, breaking)
        expected = self._runs[reference]
        results = {
            name: explain(Comparison(difference, expected, self._runs[name], evidence(reference)))
            for name, difference in odd.items()
        }
        standing = {name: each for name, each in results.items() if not isinstance(each, str)}
        if not standing:
            return self._dismissed(first, str(next(iter(results.values()))))
        return self._outvoted(standing, trusted)

    def _outvoted(self, standing: Mapping[str, Difference], trusted: str | None) -> Verdict:
        """Without a majority, all voters are named."""
        minority = trusted or len(standing) < len(self._runs) - 1
        return self._fault(
            next(iter(standing.values())), list(standing if minority else self._runs)
        )

    def _difference(self, first: str, second: str) -> Difference | None:
        ours, theirs = (_only(self._runs[name], self._place) for name in (first, second))
        difference = next(differences(ours, theirs, dtypes=True), None)
        if difference is None or difference.elements is None or self._exact:
            return difference
        a, b = ours.values[self._place].data, theirs.values[self._place].data
        elements = difference.elements & (distance(a, b) > self._share * self._scale(a, b))
        seen = [place for place in self._step.reads if place in self._runs[first].values]
        for place in seen if self._step.elementwise else ():
            # Adam turns even a gradient that is mere rounding into a full step, so an element
            # counts only if its own inputs agree.
            a, b = (self._runs[name].values[place].data for name in (first, second))
            elements &= distance(a, b) <= _FINE_LIMITS[0] * np.abs(a)
        elements &= ~self._at_a_kink(self._runs[first], elements.shape)
        return replace(difference, elements=np.asarray(elements)) if elements.any() else None

    def _scale(self, a: Array, b: Array) -> Array | float:
        """The size of what an element may have been computed from.

        An error of the inputs may be as large as their largest element allows. Without one, only
        rounding is left, which follows the element itself or a typical one that it is summed with.
        """
        if not self._same_inputs or self._step.phase is not Phase.FORWARD:
            return _size(a, b)
        own = np.maximum(*(allowance(each, 1.0, 0.0) for each in (a, b)))
        if self._step.reach is Reach.ELEMENT and len(self._step.reads) <= 2:
            return np.asarray(own)
        return np.asarray(np.maximum(own, np.median(own[own > 0]) if own.any() else 0.0))

    def _at_a_kink(self, run: Observation, shape: tuple[int, ...]) -> Array:
        """An L1 penalty has no single gradient at a weight of zero, and noise moves no zero."""
        kink = np.zeros(shape, bool)
        penalty = Place(self._place.call, Role.PENALTY, self._step.node or 0)
        if self._step.phase is Phase.BACKWARD and penalty in run.values:
            for place in self._step.reads:
                weight = run.values.get(place) if place.role is Role.STATE else None
                if weight and weight.data.shape == shape:
                    kink |= weight.data == 0
        return kink

    def _breaking(self, evidence: Evidence) -> list[str]:
        """The voters, even a majority, that lack the shape that the library infers and one has."""
        audit, place = evidence.audit, self._place
        promised = audit.promised.get(place) if isinstance(audit, Observation) else None
        values = {name: run.values.get(place) for name, run in self._runs.items()}
        others = [name for name, each in values.items() if not each or each.data.shape != promised]
        return others if promised is not None and len(others) < len(values) else []

    def _operands(self) -> list[Value]:
        values = next(iter(self._runs.values())).values
        return [values[place] for place in self._step.reads if place in values]

    def _reached_by_extremes(self, shape: tuple[int, ...]) -> Array:
        """With NaN or huge operands, results depend on the order of sums and on skipped zeros."""
        reached, values = np.zeros(shape, bool), next(iter(self._runs.values())).values
        for place in self._step.reads:
            if (value := values.get(place)) is None:
                continue
            extreme = np.asarray(~(np.abs(value.data) <= near_overflow(value.dtype)))
            roles = {place.role, self._place.role}
            reach = self._step.reach if roles == {Role.ACTIVATION} else Reach.ALL
            if reach is Reach.ELEMENT and self._same_inputs and value.dtype not in _LIMITS:
                # IEEE 754 fixes a sum or product with an infinity. A NaN may be simplified away.
                result = values[self._place].data
                reached |= np.isnan(result) & extreme.any() if result.shape == shape else True
                extreme = np.asarray(extreme & ~np.isinf(value.data))
            if reach is Reach.ELEMENT and extreme.shape == shape:
                reached |= extreme
            elif reach is Reach.SAMPLE and shape and extreme.shape[:1] == shape[:1]:
                reached[extreme.any(tuple(range(1, extreme.ndim)))] = True
            else:
                reached |= extreme.any()
        return reached

    def _overflows(self, reference: str, evidence: Evidence, among: Array) -> bool:
        """Whether some results are not finite since the step itself, such as an RNN, blew up."""

        def judged(runs: Iterable[Run]) -> list[Array]:
            found = (run.values.get(self._place) for run in runs if isinstance(run, Observation))
            return [each.data[among] for each in found if each and each.data.shape == among.shape]

        if all(np.isfinite(each).all() for each in judged(self._runs.values())):
            return False
        limit = near_overflow(self._runs[reference].values[self._place].dtype)
        return any(
            _size(each) > limit for each in judged([self._runs[reference], evidence.precise])
        )

    def _nan_check(self, difference: Difference) -> Verdict:
        """If a layer passes a NaN on in some voters, it must not lose all NaNs in the others."""
        hiding = [
            name for name, run in self._runs.items() if not _has_nan(run.values[self._place].data)
        ]
        given = any(_has_nan(value.data) for value in self._operands())
        if self._step.phase is not Phase.FORWARD or not given or len(hiding) % len(self._runs) == 0:
            return self._dismissed(difference, EXTREME)
        with_nan = next(run for name, run in self._runs.items() if name not in hiding)
        elements = np.asarray(np.isnan(with_nan.values[self._place].data))
        return self._fault(replace(difference, elements=elements), hiding)

    def _dismissed(self, difference: Difference, reason: str) -> Verdict:
        return excused(Verdict(Outcome.VALID, difference.kind, self._describe(difference)), reason)

    def _fault(self, difference: Difference, voters: Sequence[str]) -> Verdict:
        step = self._step
        witnesses = tuple(name for name in self._runs if name not in voters)
        culprit = Blame(tuple(voters), witnesses, step.phase, step.api, step.node)
        message = self._describe(difference)
        return Verdict(Outcome.FAULT, difference.kind, message, place=self._place, blame=culprit)

    def _describe(self, difference: Difference) -> str:
        name, elements = self._step.writes[self._place], difference.elements
        values = {voter: run.values.get(self._place) for voter, run in self._runs.items()}
        if elements is None:
            types = {voter: type_of(value) for voter, value in values.items()}
            return f"{name} is {_listing(types)}"
        alike = {v: x.data for v, x in values.items() if x and x.data.shape == elements.shape}
        gaps = np.max([distance(*pair) for pair in combinations(alike.values(), 2)], axis=0)
        worst = np.unravel_index(np.where(elements, gaps, -1.0).argmax(), elements.shape)
        shown = _listing({voter: str(data[worst]) for voter, data in alike.items()})
        if not elements.shape:
            return f"{name} is {shown}"
        count = f"{elements.sum()} of {elements.size} elements"
        return f"{name} differs in {count}: at {list(map(int, worst))} it is {shown}"


def _without(difference: Difference, excused: Array) -> Difference | None:
    if difference.elements is None or difference.elements.shape != excused.shape:
        return difference
    elements = np.asarray(difference.elements & ~excused)
    return replace(difference, elements=elements) if elements.any() else None


def _limits(step: TracedStep, runs: Iterable[Observation]) -> tuple[float, float]:
    """The limits for the coarsest dtype that the step touches."""
    places = [*step.reads, *step.writes]
    dtypes = {run.values[place].dtype for run in runs for place in places if place in run.values}
    return max((_LIMITS.get(dtype, _FINE_LIMITS) for dtype in dtypes), default=_FINE_LIMITS)


def _summation_error(step: TracedStep, place: Place, run: Observation) -> float:
    """A backend may accumulate in 16 bits, and then the errors grow as a random walk does."""
    result = run.values.get(place)
    if result is None or result.dtype not in _EPSILONS or step.reach is Reach.NONE:
        return 0.0
    read = max((run.values[each].data.size for each in step.reads if each in run.values), default=0)
    return _EPSILONS[result.dtype] / 2 * math.sqrt(read / max(result.data.size, 1))


def _input_error(step: TracedStep, first: Observation, second: Observation) -> float:
    worst = 0.0
    for place in step.reads:
        ours, theirs = first.values.get(place), second.values.get(place)
        if type_of(ours) != type_of(theirs):
            return np.inf
        if ours and theirs and not step.elementwise:
            gap = float(distance(ours.data, theirs.data).max(initial=0.0))
            worst = max(worst, gap and gap / (_size(ours.data, theirs.data) or 1.0))
    return worst


def _size(*arrays: Array) -> float:
    """The largest finite magnitude."""
    sizes = (np.abs(each[np.isfinite(each)]) for each in map(np.atleast_1d, arrays))
    return max(float(each.max(initial=0)) for each in sizes)


def _has_nan(data: Array) -> bool:
    return bool(np.isnan(data).any())


def _only(run: Observation, place: Place) -> Observation:
    return Observation({place: run.values[place]} if place in run.values else {})


def _listing(by_voter: Mapping[str, str]) -> str:
    return ", ".join(f"{text} on {voter}" for voter, text in by_voter.items())
