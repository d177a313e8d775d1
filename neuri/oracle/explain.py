"""Looks for an innocent reason for a difference.

No single test is enough. A float64 reference clears a target that is more precise than eager, but
not a step function that both sides round to differently. Noise on intermediate values clears that,
but not behaviour that the library leaves undefined. So each test clears the elements that it can,
and a fault is what remains.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np

from neuri.libraries.common.taint import Reason
from neuri.oracle.compare import Difference, allowance, distance, tolerance
from neuri.oracle.verdict import Kind
from neuri.stages.observation import Array, Failure, Observation, Place, Role, Run, Value

# Noise decides a tie each way with even odds, so one tie in 2**24 survives this many runs.
_NOISY_RUNS = 24
# A few runs do not find the worst case, so an element may move this much further than they did.
_SPREAD_MARGIN = 3.0
# Kernels approximate, and maintainers accept that. An error counts from this many default
# tolerances: about 1e-4 in float32, and a few units in the last place of a 16-bit float.
_FINE_MARGIN, _COARSE_MARGIN, _ABSOLUTE_MARGIN = 100.0, 4.0, 10.0
_FINE_TOLERANCE = 1e-5  # Dtypes with a smaller relative tolerance get the fine margin.
# Against float64, approximations and short accumulators show too: only a wrong first digit counts.
_GROSS = (0.25, 0.05)
_FEW_ELEMENTS = 0.25
# A compiler sees no values, but may fold what is uninitialised, or check what eager mode tolerates.
_SEEN_BY_COMPILERS = (Reason.UNINITIALISED, Reason.TOLERATED)

NEGLIGIBLE = "negligible error"
NOT_FINITE = "not finite either way"
NO_GRADIENT = "gradient not finite in eager mode"
PRECISION = "low precision"
ROUNDING = "rounding"
UNSTABLE = "eager mode is not repeatable"
UNPROMISED = "aliasing that is not promised"
UNEXAMINED = "could not be examined"


class Evidence:
    """The further runs of one case, each made when it is first needed."""

    def __init__(
        self,
        audit: Callable[[], Run],
        precise: Callable[[], Run],
        noisy: Callable[[], Iterator[Run]],
    ) -> None:
        self._audit, self._precise, self._noisy = audit, precise, noisy
        self._noisy_runs: list[Run] = []

    @cached_property
    def audit(self) -> Run:
        return self._audit()

    @cached_property
    def precise(self) -> Run:
        return self._precise()

    @cached_property
    def _noise(self) -> Iterator[Run]:
        return islice(self._noisy(), _NOISY_RUNS)

    def noisy(self) -> Iterator[Run]:
        yield from list(self._noisy_runs)
        for run in self._noise:
            self._noisy_runs.append(run)
            yield run


def explain_failure(failure: Failure, evidence: Evidence) -> str | None:
    """Why a target may raise where eager mode did not, such as for an index that is undefined."""
    taints = evidence.audit.taints() if isinstance(evidence.audit, Observation) else []
    if failure.compiling:
        return next((each for each in taints if each in _SEEN_BY_COMPILERS), None)
    if taints:
        return taints[0]
    return ROUNDING if any(isinstance(run, Failure) for run in evidence.noisy()) else None


def explain(
    difference: Difference,
    expected: Observation,
    actual: Observation,
    evidence: Evidence,
    against_precise: bool,
) -> str | Difference:
    """The reason why the difference is no fault, or the part of it that has none."""
    if difference.kind is Kind.DTYPE:
        return difference
    if difference.kind is Kind.ALIASING:
        pair = (difference.place, difference.other)
        # An operator that finds nothing to do may hand back its argument, or a copy.
        return UNPROMISED if pair in expected.aliases - expected.views else difference
    if difference.elements is None:
        return _explain_shape(difference.place, expected, evidence) or difference
    place, remaining = difference.place, difference.elements
    excuses = _excuses(
        place, expected.values[place], actual.values[place], evidence, against_precise
    )
    best, most = "", 0
    for reason, cleared in excuses:
        if (count := int((remaining & cleared).sum())) > most:
            best, most = reason, count
        remaining = np.asarray(remaining & ~cleared)
        if not remaining.any():
            return best
    return replace(difference, elements=remaining)


def _explain_shape(place: Place, expected: Observation, evidence: Evidence) -> str | None:
    if not isinstance(evidence.audit, Observation):
        return UNEXAMINED
    if evidence.audit.control_taints:
        return evidence.audit.control_taints[0]
    if (value := evidence.audit.values.get(place)) and Reason.SCRATCH in value.undefined:
        return str(Reason.SCRATCH)
    shape = _shape(expected, place)
    for run in (evidence.precise, *evidence.noisy()):
        if isinstance(run, Observation) and _shape(run, place) != shape:
            return ROUNDING
    return None


def _shape(observation: Observation, place: Place) -> tuple[int, ...] | None:
    value = observation.values.get(place)
    return None if value is None else value.data.shape


def _excuses(
    place: Place, expected: Value, actual: Value, evidence: Evidence, against_precise: bool
) -> Iterator[tuple[str, Array]]:
    """Reasons, cheapest first, each with the elements that it clears."""
    everything = np.ones(expected.data.shape, bool)
    gap = distance(expected.data, actual.data)
    slack = _slack(expected, against_precise)

    def within_reach(run: Observation) -> Array:
        """The elements that an equally right run moves about as far as the target did."""
        if _shape(run, place) != expected.data.shape:
            return everything
        moved = distance(expected.data, run.values[place].data)
        return np.asarray(gap <= slack + _SPREAD_MARGIN * moved)

    yield NEGLIGIBLE, np.asarray(gap <= slack)
    audit = evidence.audit
    if not isinstance(audit, Observation):
        yield UNEXAMINED, everything
        return
    for reason in audit.control_taints:
        yield reason, everything
    if _shape(audit, place) == expected.data.shape:
        yield from audit.values[place].undefined.items()
    yield UNSTABLE, within_reach(audit)

    not_finite = np.asarray(~np.isfinite(expected.data))
    yield NOT_FINITE, not_finite & ~np.isfinite(actual.data)
    if place.role is Role.GRADIENT:
        yield NO_GRADIENT, not_finite
        # Eager mode skips a result that nothing reads. A compiled loop multiplies it by zero.
        yield str(Reason.NOT_FINITE), np.isnan(actual.data) & audit.met_not_finite
    if against_precise:
        yield PRECISION, not_finite & _near_overflow(actual.data, expected.dtype)
        # Inside an operator, exp(12) overflows it, and the epsilon that guards a division is zero.
        if expected.dtype == "float16":
            yield PRECISION, not_finite
        # A kernel may compute an index or a threshold in 16 bits, where noise on its operands does
        # not reach. That flips a few elements, while a wrong formula moves many.
        coarse = any("float16" in each.dtype for each in audit.values.values())
        if coarse and np.mean(gap > slack) <= _FEW_ELEMENTS:
            yield PRECISION, everything
    elif isinstance(evidence.precise, Observation):
        yield PRECISION, within_reach(evidence.precise)

    survivors = 0
    for run in evidence.noisy():
        if isinstance(run, Observation):
            survivors += 1
            yield ROUNDING, within_reach(run)
    if survivors < _NOISY_RUNS // 2:
        yield ROUNDING, everything  # The model is within rounding of being refused.


def _slack(expected: Value, against_precise: bool) -> Array | float:
    limits = tolerance(expected.dtype)
    if limits is None:
        return 0.0
    if against_precise:
        return allowance(expected.data, *_GROSS)
    relative, absolute = limits
    margin = _FINE_MARGIN if relative < _FINE_TOLERANCE else _COARSE_MARGIN
    # Around zero, what is left after cancellation is rounding of values of ordinary size.
    return allowance(expected.data, margin * relative, max(_ABSOLUTE_MARGIN * absolute, relative))


def _near_overflow(data: Array, dtype: str) -> Array:
    """Where a value, or its square, does not fit the dtype."""
    largest = np.finfo(np.float16 if dtype in ("float16", "complex32") else np.float32).max
    return np.asarray(np.abs(data) > np.sqrt(largest))
