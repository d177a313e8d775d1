"""Decides whether a derivative that differs from central differences is PyTorch's fault.

A model can be smooth where one of its steps is not, as `where(x > 0, x.sqrt(), 0)` is, and the
chain rule then promises nothing. So each call is examined alone, at the operands that it had. The
difference is a fault if one call is smooth there and has a wrong derivative. It is a fault too if
nothing is irregular about any call, as when views and writes go wrong only together.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch import Tensor

from neuri.libraries.common.taint import Reason
from neuri.libraries.torch.adapter.arrays import is_plain, to_array
from neuri.libraries.torch.adapter.helpers import is_inexact
from neuri.libraries.torch.adapter.modes import Function
from neuri.libraries.torch.audit.audit import Audit
from neuri.libraries.torch.relations import conventions, smoothness
from neuri.libraries.torch.relations.calls import Recorded, record
from neuri.libraries.torch.relations.ways.derivatives import (
    Method,
    Point,
    Problem,
    differences,
    in_float64,
    moved,
    of_variables,
    problem,
    random_like,
    reverse,
    wide,
)
from neuri.libraries.torch.relations.ways.file_derivatives import gross_error
from neuri.stages.observation import Value

STOPPED = "gradient stopped or replaced on purpose"
STRUCTURE = "operand of an assumed structure"
EXTREME = "no ordinary point"
NEGLIGIBLE = "negligible error"
FIRST_ORDER = "follows from a wrong first derivative"  # Which another relation reports.
LOW_PRECISION = "low precision"
UNEXAMINED = "could not be examined"

_RELATIVE, _ABSOLUTE = 1e-3, 1e-5  # As in `gradcheck`.
_HUGE = 1e6  # Beyond this, an operand rounds much of the step away.
_SEEDS = (0, 10, 20)  # Each gives other directions. One may by chance miss what is wrong.


class Conclusion(NamedTuple):
    reason: str = ""  # Why the difference is no fault. Empty if it is one.
    culprit: str = ""  # The call whose own derivative is wrong, if there is one.


class _Gap(NamedTuple):
    """How far a derivative is from central differences, and what those were taken of."""

    size: float
    slope: float
    problem: Problem


@dataclass(frozen=True)
class Examiner:
    outer: Method
    inner: Method | None
    narrow: bool = False  # The model runs in its own dtypes, and not in float64.

    def examine(self, function: Function, point: Point) -> Conclusion:
        calls, overrides = record(function, point)
        reason = STOPPED if overrides else ""
        for call in calls:
            found = _guarded(self._alone, call)
            if found == "":
                return Conclusion(culprit=call.name)
            reason = reason or found or ""
        if self.narrow:
            return Conclusion(reason or LOW_PRECISION)
        reasons = (_guarded(self._irregularity, call) for call in calls)
        reason = reason or next(filter(None, reasons), "")
        reason = reason or _guarded(_overlap, function, point) or ""
        return Conclusion(reason or _guarded(self._together, function, point) or "")

    def _alone(self, call: Recorded) -> str | None:
        """None if the call's derivative is right. Else why it may differ, or "" for no reason."""
        if not all(map(is_plain, call.operands)):
            return STRUCTURE  # The gradient of a sparse tensor may keep to its pattern.
        outputs = call(*call.operands)
        if not all(map(is_plain, outputs)):
            return STRUCTURE
        if not all(y.isfinite().all() for y in outputs):
            return EXTREME
        function, point = of_variables(call, conventions.connected(call.operands, outputs))
        if not point or not any(self._gap(function, point, seed) for seed in _SEEDS[:2]):
            return None
        if not all((x.abs() < _HUGE).all() for x in filter(is_inexact, call.operands)):
            return EXTREME
        if reason := self._together(function, point) or self._design(call, function, point):
            return reason
        if self.inner and _guarded(replace(self, inner=None)._alone, call) == "":
            return FIRST_ORDER
        return ""

    def _together(self, function: Function, point: Point) -> str:
        """Why the function's derivative may differ from its differences; "" for no reason."""
        gaps = list(islice(filter(None, (self._gap(function, point, each) for each in _SEEDS)), 2))
        if len(gaps) < 2:
            return NEGLIGIBLE
        for gap in gaps:
            if reason := smoothness.doubt(gap.problem, gap.size):
                return reason
            if self.narrow and not _is_well_conditioned(gap, point):
                return LOW_PRECISION
        return ""

    def _gap(self, function: Function, point: Point, seed: int) -> _Gap | None:
        """None if they agree."""
        scalar, arguments, direction = asked = problem(function, point, self.inner, seed)
        given = smoothness.value(self.outer(scalar, direction), arguments)
        relative, absolute = _RELATIVE, _ABSOLUTE
        if self.narrow:
            relative = absolute = gross_error(point)
            asked = problem(in_float64(function), list(map(wide, point)), self.inner, seed)
            scalar, arguments, direction = asked
        slope = smoothness.value(differences(scalar, direction), arguments)
        size = abs(given - slope)
        return None if size <= absolute + relative * abs(slope) else _Gap(size, slope, asked)

    def _design(self, call: Recorded, function: Function, point: Point) -> str:
        """Why a smooth call's derivative may be meant to differ from the true one."""
        if conventions.is_outside_domain(call):
            return str(Reason.DOMAIN)
        with conventions.Arguments() as arguments:
            reasons = _taints(call, call.operands)
        if reasons:
            return str(min(reasons))
        surrogates = (
            conventions.has_surrogate(function, point, number) for number in range(len(point))
        )
        if arguments.change_gradient or any(surrogates):
            return STOPPED
        if arguments.take_log_probabilities:
            normalised = _composed(function, 0, lambda x: x.log_softmax(-1))
            return STRUCTURE if self._together(normalised, point) else ""
        if not any(Examiner(reverse, None)._gap(function, point, seed) for seed in _SEEDS[:2]):
            return ""  # Its gradient is right in every direction, so it assumes no structure.
        for number, shapes in conventions.structures(function, point):
            if not any(torch.allclose(shape(point[number]), point[number]) for shape in shapes):
                return STRUCTURE  # The operand itself lacks it.
            if any(self._together(_composed(function, number, each), point) for each in shapes):
                return STRUCTURE
        return ""

    def _irregularity(self, call: Recorded) -> str | None:
        """What a call whose own derivative looks right may still do to the chain rule."""
        if conventions.stops(call):
            return STOPPED
        function, point = of_variables(
            call, conventions.connected(call.operands, call(*call.operands))
        )
        return smoothness.doubt(problem(function, point, self.inner)) if point else None


def _taints(function: Function, point: Point) -> set[str]:
    """The reasons why some of its results are not promised."""
    with torch.no_grad(), Audit() as audit:
        outputs = function(*point)
    values = [audit.annotated(Value("", to_array(y)), y) for y in outputs]
    reasons = {*audit.control_taints, *(why for y in values for why in y.undefined | y.chosen)}
    if not any(y.is_complex() for y in outputs):
        reasons.discard(Reason.SIGN)  # A sign cannot drift as a phase can.
    return reasons


def _overlap(function: Function, point: Point) -> str:
    """A call that is repeated alone gets copies, so only the whole shows that operands overlap."""
    return str(Reason.OVERLAP) if Reason.OVERLAP in _taints(function, point) else ""


def _guarded(test: Callable[..., str | None], *arguments: Any) -> str | None:
    """PyTorch may refuse a call at a nearby point, or lack one of its derivatives."""
    try:
        return test(*arguments)
    except (RuntimeError, ValueError, IndexError, AssertionError):
        return UNEXAMINED


def _is_well_conditioned(gap: _Gap, point: Point) -> bool:
    """Whether the point's own dtypes can hold the derivative, and their rounding leaves it be."""
    limits = max((torch.finfo(x.dtype) for x in point), key=lambda each: each.eps)
    scalar, arguments, direction = gap.problem
    noise = [x * y for x, y in zip(arguments, random_like(arguments, 1), strict=True)]
    nearby = smoothness.value(differences(scalar, direction), moved(arguments, noise, limits.eps))
    is_steady = 4 * abs(nearby - gap.slope) < gross_error(point) * (1 + abs(gap.slope))
    return is_steady and abs(gap.slope) < math.sqrt(limits.max)


def _composed(function: Function, number: int, shape: Callable[[Tensor], Tensor]) -> Function:
    return lambda *point: function(*point[:number], shape(point[number]), *point[number + 1 :])
