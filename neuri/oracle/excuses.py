"""The innocent explanations of a difference, as the rows of a table.

No single one is enough. A float64 reference clears a target that is more precise than eager mode,
but not a step function that the two round to differently. Noise on intermediate values clears that,
but not behaviour that the library leaves undefined. So each excuse clears the elements that it can,
and a fault is what remains.

A new excuse is a function, its place in `EXCUSES`, and two cases in `tests/oracle/test_excuses.py`:
one that it clears, and a like one that must still be reported.
"""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, tee
from typing import TypeAlias

import numpy as np

from neuri.libraries.common.taint import Reason
from neuri.oracle.compare import Difference, allowance, distance, near_overflow, tolerance
from neuri.oracle.verdict import Kind
from neuri.stages.observation import Array, Failure, Observation, Place, Role, Run, Value
from neuri.stages.relation import Cleared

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
_FEW_ELEMENTS = 0.25  # As a share of a tensor.
# A compiler sees no values, but may fold what is uninitialised, or check what eager mode tolerates.
_SEEN_BY_COMPILERS = (Reason.UNINITIALISED, Reason.TOLERATED)

NEGLIGIBLE = "negligible error"
PRECISION = "low precision"
ROUNDING = "rounding"


class Evidence:
    """The further eager runs of one case, each made when it is first needed."""

    def __init__(
        self,
        audit: Callable[[], Run],
        precise: Callable[[], Run],
        noisy: Callable[[], Iterator[Run]],
    ) -> None:
        self._audit, self._precise, self._noisy = audit, precise, noisy

    @cached_property
    def audit(self) -> Run:
        return self._audit()

    @cached_property
    def precise(self) -> Run:
        return self._precise()

    @cached_property
    def _noise(self) -> Iterator[Run]:
        return tee(islice(self._noisy(), _NOISY_RUNS), 1)[0]

    def noisy(self) -> Iterator[Run]:
        """The same runs each time, since a copy of a `tee` replays what any other has drawn."""
        return copy(self._noise)


@dataclass(frozen=True)
class Comparison:
    """One difference between eager mode and a target, with all that an excuse may consult."""

    difference: Difference
    expected: Observation
    actual: Observation
    evidence: Evidence
    against_precise: bool = False  # The target is eager mode itself, in float64.
    relation_excuses: Callable[[Place], Cleared] = lambda place: iter(())

    @property
    def eager(self) -> Value:
        return self.expected.values[self.difference.place]

    @property
    def target(self) -> Value:
        return self.actual.values[self.difference.place]

    @property
    def audit(self) -> Observation:
        """Empty if the audited run raised."""
        audit = self.evidence.audit
        return audit if isinstance(audit, Observation) else Observation()

    @cached_property
    def gap(self) -> Array:
        return distance(self.eager.data, self.target.data)

    @cached_property
    def slack(self) -> Array | float:
        """The gap that needs no explanation."""
        limits = tolerance(self.eager.dtype)
        if limits is None:
            return 0.0
        if self.against_precise:
            return allowance(self.eager.data, *_GROSS)
        relative, absolute = limits
        margin = _FINE_MARGIN if relative < _FINE_TOLERANCE else _COARSE_MARGIN
        # Around zero, what is left after cancellation is rounding of values of ordinary size.
        floor = max(_ABSOLUTE_MARGIN * absolute, relative)
        return allowance(self.eager.data, margin * relative, floor)

    def has_other_shape(self, run: Observation) -> bool:
        values = (each.values.get(self.difference.place) for each in (self.expected, run))
        return len({value and value.data.shape for value in values}) > 1

    def within_reach(self, run: Observation) -> Array | bool:
        """The elements that an equally right run moves about as far as the target did."""
        if self.has_other_shape(run):
            return True
        moved = distance(self.eager.data, run.values[self.difference.place].data)
        return np.asarray(self.gap <= self.slack + _SPREAD_MARGIN * moved)


Excuse: TypeAlias = Callable[[Comparison], Cleared]


def negligible(case: Comparison) -> Cleared:
    yield NEGLIGIBLE, case.gap <= case.slack


def allowed_by_the_relation(case: Comparison) -> Cleared:
    yield from case.relation_excuses(case.difference.place)


def unexamined(case: Comparison) -> Cleared:
    yield "could not be examined", isinstance(case.evidence.audit, Failure)


def tainted_control(case: Comparison) -> Cleared:
    """An undefined value decided a shape, an index or a branch, so anything may follow."""
    for reason in case.audit.control_taints:
        yield reason, True


def tainted_elements(case: Comparison) -> Cleared:
    if not case.has_other_shape(case.audit):
        yield from case.audit.values[case.difference.place].undefined.items()


def unrepeatable(case: Comparison) -> Cleared:
    """The audited run is a second eager run, so it should have given the same values."""
    yield "eager mode is not repeatable", case.within_reach(case.audit)


def neither_finite(case: Comparison) -> Cleared:
    yield "not finite either way", ~np.isfinite(case.eager.data) & ~np.isfinite(case.target.data)


def gradient_not_finite(case: Comparison) -> Cleared:
    if case.difference.place.role is Role.GRADIENT:
        yield "gradient not finite in eager mode", ~np.isfinite(case.eager.data)
        # Eager mode skips a result that nothing reads. A compiled loop multiplies it by zero.
        yield Reason.NOT_FINITE, np.isnan(case.target.data) & case.audit.met_not_finite


def overflow_of_the_narrow_run(case: Comparison) -> Cleared:
    if case.against_precise:
        not_finite, dtype = ~np.isfinite(case.eager.data), case.eager.dtype
        yield PRECISION, not_finite & (np.abs(case.target.data) > near_overflow(dtype))
        # Inside an operator, exp(12) overflows float16, and an epsilon in a divisor becomes zero.
        yield PRECISION, not_finite & (dtype == "float16")


def few_flips_in_16_bits(case: Comparison) -> Cleared:
    """A kernel may compute an index or a threshold in 16 bits, which noise on operands misses.

    That flips a few elements, while a wrong formula moves many.
    """
    if case.against_precise and any("float16" in v.dtype for v in case.audit.values.values()):
        yield PRECISION, bool(np.mean(case.gap > case.slack) <= _FEW_ELEMENTS)


def error_of_eager_mode(case: Comparison) -> Cleared:
    """Eager mode is itself about as far from the float64 result as it is from the target."""
    if not case.against_precise and isinstance(case.evidence.precise, Observation):
        yield PRECISION, case.within_reach(case.evidence.precise)


def rounding(case: Comparison) -> Cleared:
    survivors = 0
    for run in case.evidence.noisy():
        if isinstance(run, Observation):
            survivors += 1
            yield ROUNDING, case.within_reach(run)
    yield ROUNDING, survivors < _NOISY_RUNS // 2  # The model is within rounding of being refused.


def scratch_output(case: Comparison) -> Cleared:
    value = case.audit.values.get(case.difference.place)
    yield Reason.SCRATCH, value is not None and Reason.SCRATCH in value.undefined


def shape_decided_by_rounding(case: Comparison) -> Cleared:
    for run in chain([case.evidence.precise], case.evidence.noisy()):
        yield ROUNDING, isinstance(run, Observation) and case.has_other_shape(run)


def unpromised_aliasing(case: Comparison) -> Cleared:
    """An operator that finds nothing to do may hand back its argument, or a copy."""
    pair = (case.difference.place, case.difference.other)
    yield "aliasing that is not promised", pair in case.expected.aliases - case.expected.views


# For each kind of difference, the cheapest excuse first. Nothing excuses a wrong dtype.
EXCUSES: dict[Kind, tuple[Excuse, ...]] = {
    Kind.VALUE: (
        negligible,
        allowed_by_the_relation,
        unexamined,
        tainted_control,
        tainted_elements,
        unrepeatable,
        neither_finite,
        gradient_not_finite,
        overflow_of_the_narrow_run,
        few_flips_in_16_bits,
        error_of_eager_mode,
        rounding,
    ),
    Kind.SHAPE: (unexamined, tainted_control, scratch_output, shape_decided_by_rounding),
    Kind.ALIASING: (unpromised_aliasing,),
    Kind.DTYPE: (),
}


def explain(case: Comparison) -> str | Difference:
    """The reason that clears the most elements, or the part of the difference that none clears."""
    difference = case.difference
    remaining = np.asarray(True) if difference.elements is None else difference.elements
    best, most = "", 0
    for excuse in EXCUSES[difference.kind]:
        for reason, cleared in excuse(case):
            if (count := int((remaining & cleared).sum())) > most:
                best, most = str(reason), count
            remaining = np.asarray(remaining & np.logical_not(cleared))
            if not remaining.any():
                return best
    return difference if difference.elements is None else replace(difference, elements=remaining)


def explain_failure(failure: Failure, evidence: Evidence) -> str | None:
    """Why a target may raise where eager mode did not, such as for an index that is undefined."""
    taints = evidence.audit.taints() if isinstance(evidence.audit, Observation) else []
    if failure.compiling:
        return next((each for each in taints if each in _SEEN_BY_COMPILERS), None)
    if taints:
        return taints[0]
    return ROUNDING if any(isinstance(run, Failure) for run in evidence.noisy()) else None
