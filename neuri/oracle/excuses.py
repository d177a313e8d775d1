"""The innocent explanations of a difference, as the rows of a table.

No single one is enough. A float64 reference clears a target that is more precise than eager mode,
but not a step function that the two round to differently. Noise on intermediate values clears that,
but not behaviour that the library leaves undefined. So each excuse clears the elements that it can,
and a fault is what remains. An element that breaks a law outright gets no excuse at all.

A new excuse is a function, its place in `EXCUSES`, and two cases in `tests/oracle/test_excuses.py`:
one that it clears, and a like one that must still be reported.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import TypeAlias

import numpy as np

from neuri.libraries.common.taint import Reason
from neuri.oracle.choices import Choices
from neuri.oracle.compare import Difference, allowance, near_overflow, separation, tolerance
from neuri.oracle.evidence import NOISY_RUNS, Evidence
from neuri.oracle.verdict import UNEXAMINED, Kind
from neuri.stages.observation import Array, Observation, Place, Role, Use, Value
from neuri.stages.relation import Cleared

# A few runs do not find the worst case, so an element may move this much further than they did.
_SPREAD_MARGIN = 3.0
# Kernels approximate, and maintainers accept that. An error counts from this many default
# tolerances: about 1e-4 in float32, and a few units in the last place of a 16-bit float.
_FINE_MARGIN, _COARSE_MARGIN, _ABSOLUTE_MARGIN = 100.0, 4.0, 10.0
_FINE_TOLERANCE = 1e-5  # Dtypes with a smaller relative tolerance get the fine margin.
# Against float64, approximations and short accumulators show too: only a wrong first digit counts.
_GROSS = (0.25, 0.05)
_FEW_ELEMENTS = 0.25  # As a share of a tensor.
# An element that right runs give more values than this may well have others that no run gave.
_FEW_VALUES = 4

NEGLIGIBLE = "negligible error"
PRECISION = "low precision"
ROUNDING = "rounding"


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

    @property
    def audited(self) -> Value | None:
        """The audit's value, if it is like eager mode's."""
        if not self.has_other_shape(self.audit):
            return self.audit.values.get(self.difference.place)
        return None

    @property
    def choices(self) -> Choices:
        return self.evidence.choices(self.expected, self.actual)

    @cached_property
    def gap(self) -> Array:
        """How far the target is from eager mode, or from the nearest replay that has been seen."""
        return separation(self.eager.data, self.target.data)

    @cached_property
    def slack(self) -> Array | float:
        """The gap from eager mode that needs no explanation."""
        return self.slack_around(self.eager.data)

    def slack_around(self, data: Array) -> Array | float:
        limits = tolerance(self.eager.dtype)
        if limits is None:
            return 0.0
        if self.against_precise:
            return allowance(data, *_GROSS)
        relative, absolute = limits
        margin = _FINE_MARGIN if relative < _FINE_TOLERANCE else _COARSE_MARGIN
        # Around zero, what is left after cancellation is rounding of values of ordinary size.
        floor = max(_ABSOLUTE_MARGIN * absolute, relative)
        return allowance(data, margin * relative, floor)

    def has_other_shape(self, run: Observation) -> bool:
        values = (each.values.get(self.difference.place) for each in (self.expected, run))
        return len({value and value.data.shape for value in values}) > 1

    def data_of(self, run: Observation) -> Array:
        return run.values[self.difference.place].data

    def within_reach(self, run: Observation) -> Array | bool:
        """The elements that an equally right run moves about as far as the target did."""
        if self.has_other_shape(run):
            return True
        data, target = self.data_of(run), self.target.data
        near = self.gap <= self.slack + _SPREAD_MARGIN * separation(self.eager.data, data)
        # An index is no quantity, and a change of sign does not make an infinity finite or NaN.
        strict = ~np.isfinite(self.eager.data) & np.isinf(data) & ~np.isinf(target)
        if self.audited and self.audited.origins is not None and not tolerance(self.eager.dtype):
            strict = self.audited.origins > 0
        return np.asarray(np.where(strict, data == target, near))

    def varies_freely(self, runs: list[Observation]) -> Array | bool:
        """The elements that take many values in these right runs. A float must be within reach."""
        found = [self.data_of(run) for run in runs if not self.has_other_shape(run)]
        ordered = np.sort([self.eager.data, *found], axis=0)
        many = (separation(ordered[1:], ordered[:-1]) > self.slack).sum(0) >= _FEW_VALUES
        spread = separation(self.eager.data, ordered).max(0)
        near = self.gap <= _SPREAD_MARGIN * spread if tolerance(self.eager.dtype) else True
        return np.asarray(many & near)


Excuse: TypeAlias = Callable[[Comparison], Cleared]


def negligible(case: Comparison) -> Cleared:
    yield NEGLIGIBLE, case.gap <= case.slack


def allowed_by_the_relation(case: Comparison) -> Cleared:
    yield from case.relation_excuses(case.difference.place)


def tainted_control(case: Comparison) -> Cleared:
    """The audit lost track of an undefined value, so anything may follow."""
    for reason in case.audit.control_taints:
        yield reason, True


def tainted_elements(case: Comparison) -> Cleared:
    yield from _undefined(case.audited)


def _undefined(value: Value | None) -> Cleared:
    for reason, elements in value.undefined.items() if value else ():
        if reason != Reason.EITHER:
            yield reason, elements


def lawful_choice(case: Comparison) -> Cleared:
    """A replay gives the target's value, with the target's own choice or another lawful one."""
    chosen = case.audited.chosen if case.audited else {}
    if not any((mask & (case.gap > case.slack)).any() for mask in chosen.values()):
        return
    runs = []
    for run in case.choices.replays():
        cleared: Array | bool = case.has_other_shape(run) or bool(run.control_taints)
        if not cleared:
            runs.append(run)
            gap = separation(case.data_of(run), case.target.data)
            np.minimum(case.gap, gap, out=case.gap)
            # Rounding goes by the replay's value: eager mode's may be a zero that dropout made.
            cleared = gap <= case.slack_around(case.data_of(run))
            for _, elements in _undefined(run.values[case.difference.place]):
                cleared = cleared | elements
        yield from ((reason, mask & cleared) for reason, mask in chosen.items())
    free = case.varies_freely(runs)
    if np.any(free) and tolerance(case.eager.dtype):
        # Many hidden choices combine here, so the replays may lack a rare value of some element.
        moved = np.max([separation(case.eager.data, case.data_of(run)) for run in runs], axis=0)
        free = free | (case.gap <= np.max(moved, where=free & np.isfinite(moved), initial=0))
    yield from ((reason, mask & free) for reason, mask in chosen.items())


def unrepeatable(case: Comparison) -> Cleared:
    if isinstance(case.evidence.again, Observation):
        yield "eager mode is not repeatable", case.within_reach(case.evidence.again)


def neither_finite(case: Comparison) -> Cleared:
    """It is only for what arithmetic made: an infinity that was copied is exact."""
    if case.audited and Reason.EITHER in case.audited.undefined:
        ours, theirs = case.eager.data, case.target.data
        neither = ~np.isfinite(ours) & ~np.isfinite(theirs)
        if ours.dtype.kind == "f":
            neither &= ours != -theirs  # An infinity keeps its sign.
        yield Reason.EITHER, neither & case.audited.undefined[Reason.EITHER]


def gradient_not_finite(case: Comparison) -> Cleared:
    if case.difference.place.role is Role.GRADIENT:
        not_finite = ~np.isfinite(case.eager.data)
        yield "gradient not finite in eager mode", not_finite
        # Eager mode skips a result that nothing reads. A compiled loop multiplies it by zero.
        yield Reason.NOT_FINITE, np.isnan(case.target.data) & case.audit.met_not_finite
        # The same goes for the zeros beside them, if the last operator made such values itself.
        if not_finite.any() and case.audited and Reason.EITHER in case.audited.undefined:
            skipped = case.audited.undefined[Reason.EITHER] & (case.eager.data == 0)
            yield Reason.NOT_FINITE, np.isnan(case.target.data) & skipped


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
        cleared = case.within_reach(precise := case.evidence.precise)
        if case.audited and precise.random_states != case.expected.random_states:
            # It drew other random numbers, which says nothing of precision.
            cleared = np.asarray(cleared & ~case.audited.chosen.get(Reason.RANDOM, np.False_))
        yield PRECISION, cleared


def rounding(case: Comparison) -> Cleared:
    runs = []
    for run in case.evidence.noisy():
        if isinstance(run, Observation):
            runs.append(run)
            yield ROUNDING, case.within_reach(run)
    yield ROUNDING, case.varies_freely(runs)
    yield UNEXAMINED, len(runs) < NOISY_RUNS // 2


def tainted_shape(case: Comparison) -> Cleared:
    """An undefined value decided this shape, or a choice did that a replay makes otherwise."""
    place = case.difference.place
    value = case.audit.values.get(place)
    if value is None or place not in case.actual.values:  # The results differ in number.
        reason = case.audit.uses.get(Use.BRANCH) or case.audit.uses.get(Use.SHAPE)
        yield reason or "", reason is not None
    elif value.unshaped in value.undefined:
        yield str(value.unshaped), True
    elif value.unshaped:
        for run in case.choices.replays():
            again = run.values.get(place)
            lawless = again is not None and again.unshaped in again.undefined
            yield value.unshaped, lawless or case.has_other_shape(run)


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
        tainted_control,
        tainted_elements,
        lawful_choice,
        unrepeatable,
        neither_finite,
        gradient_not_finite,
        overflow_of_the_narrow_run,
        few_flips_in_16_bits,
        error_of_eager_mode,
        rounding,
    ),
    Kind.SHAPE: (tainted_control, tainted_shape, scratch_output, shape_decided_by_rounding),
    Kind.ALIASING: (unpromised_aliasing,),
    Kind.DTYPE: (),
}


def explain_by_relation(case: Comparison) -> str | Difference:
    """As `explain`, for a relation that shares no excuses. Each of its own clears all or none."""
    if case.difference.kind is Kind.VALUE:
        for reason, cleared in chain(negligible(case), allowed_by_the_relation(case)):
            if np.all(cleared):
                return reason
    return case.difference


def explain(case: Comparison) -> str | Difference:
    """The reason that clears the most elements, or the part of the difference that none clears.

    The reason is UNEXAMINED if runs failed that might have cleared the rest.
    """
    difference = case.difference
    remaining = np.asarray(True) if difference.elements is None else difference.elements
    best, most = "", 0
    for excuse in EXCUSES[difference.kind]:
        # The laws are checked just before the first excuse that needs the audit.
        if excuse is tainted_control and difference.kind is Kind.VALUE:
            for law, elements in case.choices.impossible(difference.place):
                if (broken := np.asarray(elements & remaining)).any():
                    return replace(difference, elements=broken, law=law)
        for reason, cleared in excuse(case):
            if (count := int((remaining & cleared).sum())) > most or (
                count and reason == UNEXAMINED
            ):
                best, most = str(reason), count
            remaining = np.asarray(remaining & np.logical_not(cleared))
            if not remaining.any():
                return best
    if difference.kind in (Kind.VALUE, Kind.SHAPE) and case.evidence.failed:
        return UNEXAMINED
    return difference if difference.elements is None else replace(difference, elements=remaining)
