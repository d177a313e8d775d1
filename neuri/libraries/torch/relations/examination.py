"""Decides whether a derivative that differs from central differences is PyTorch's fault.

A model can be smooth where one of its steps is not, as `where(x > 0, x.sqrt(), 0)` is, and the
chain rule then promises nothing. So each call is examined alone, at the operands that it had. The
difference is a fault if one call is smooth there and has a wrong derivative. It is a fault too if
nothing is irregular about any call, as when views and writes go wrong only together.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from neuri.libraries.common.taint import Reason
from neuri.libraries.torch.adapter.arrays import is_plain, to_array
from neuri.libraries.torch.adapter.helpers import is_inexact
from neuri.libraries.torch.adapter.modes import Function
from neuri.libraries.torch.audit.aten import Call
from neuri.libraries.torch.audit.audit import Audit
from neuri.libraries.torch.relations import smoothness
from neuri.libraries.torch.relations.calls import Recorded, record
from neuri.libraries.torch.relations.ways.derivatives import (
    Method,
    Point,
    Problem,
    differences,
    dot,
    in_float64,
    moved,
    of_variables,
    problem,
    random_like,
    wide,
)
from neuri.libraries.torch.relations.ways.file_derivatives import gross_error
from neuri.stages.observation import Value

STOPPED = "gradient stopped or replaced on purpose"
STRUCTURE = "operand of an assumed structure"
EXTREME = "no ordinary point"
NEGLIGIBLE = "negligible error"
LOW_PRECISION = "low precision"
UNEXAMINED = "could not be examined"

_RELATIVE, _ABSOLUTE = 1e-3, 1e-5  # As in `gradcheck`.
_HUGE = 1e6  # Beyond this, an operand rounds much of the step away.
_SEEDS = (0, 10, 20)  # Each gives other directions. One may by chance miss what is wrong.
# Arguments of ATen that are documented to change the gradient, or to leave some of it out.
_GRADIENT_OPTIONS: dict[str, Callable[[Call], bool]] = {
    "padding_idx": lambda call: call["padding_idx"] not in (None, -1),
    "scale_grad_by_freq": lambda call: bool(call["scale_grad_by_freq"]),
    "max_norm": lambda call: True,
    "full_matrices": lambda call: (
        call["full_matrices"] and call["compute_uv"] and len(set(call["A"].shape[-2:])) > 1
    ),
}
# What the documentation requires of a call's tensors, where only its derivative relies on that.
_DOMAINS: dict[str, Callable[..., Tensor]] = {
    "polar": lambda size, angle: size >= 0,
    "soft_margin_loss": lambda _, target: target.abs() == 1,
    "poisson_nll_loss": lambda _, target: target >= 0,
}


class Finding(NamedTuple):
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

    def examine(self, function: Function, point: Point) -> Finding:
        calls, overrides = record(function, point)
        reason = STOPPED if overrides else ""
        for call in calls:
            found = _guarded(self._alone, call)
            if found == "":
                return Finding(culprit=call.name)
            reason = reason or found or ""
        if self.narrow:
            return Finding(reason or LOW_PRECISION)
        reasons = (_guarded(self._irregularity, call) for call in calls)
        reason = reason or next(filter(None, reasons), "")
        return Finding(reason or _guarded(self._together, function, point) or "")

    def _alone(self, call: Recorded) -> str | None:
        """None if the call's derivative is right. Else why it may differ, or "" for no reason."""
        if not all(map(is_plain, call.operands)):
            return STRUCTURE  # The gradient of a sparse tensor may keep to its pattern.
        outputs = call(*call.operands)
        if not all(map(is_plain, outputs)):
            return STRUCTURE
        if not all(y.isfinite().all() for y in outputs):
            return EXTREME
        function, point = of_variables(call, _connected(call.operands, outputs))
        if not point or not any(self._gap(function, point, seed) for seed in _SEEDS[:2]):
            return None
        if not all((x.abs() < _HUGE).all() for x in filter(is_inexact, call.operands)):
            return EXTREME
        return self._together(function, point) or self._design(call, function, point)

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
        domain = _DOMAINS.get(call.name.rpartition(".")[2])
        if domain and not domain(*call.operands[:2]).all():
            return str(Reason.DOMAIN)
        with torch.no_grad(), _Arguments() as arguments, Audit() as audit:
            outputs = call(*call.operands)
        values = [audit.annotated(Value("", to_array(y)), y) for y in outputs]
        reasons = {*audit.control_taints, *(why for y in values for why in y.undefined | y.chosen)}
        if not any(y.is_complex() for y in outputs):
            reasons.discard(Reason.SIGN)  # A sign cannot drift as a phase can.
        if reasons:
            return str(min(reasons))
        surrogates = (_has_surrogate(function, point, number) for number in range(len(point)))
        if arguments.change_gradient or any(surrogates):
            return STOPPED
        for restricted in _restrictions(function, point, arguments.take_log_probabilities):
            if self._together(restricted, point):
                return STRUCTURE
        return ""

    def _irregularity(self, call: Recorded) -> str | None:
        """What a call whose own derivative looks right may still do to the chain rule."""
        if _stops(call):
            return STOPPED
        function, point = of_variables(call, _connected(call.operands, call(*call.operands)))
        return smoothness.doubt(problem(function, point, self.inner)) if point else None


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


def _connected(operands: Point, outputs: Point) -> list[Tensor]:
    """The operands, of which those that the call declares not differentiable are now constants."""
    reached: set[int] = set()
    waiting, seen = [y.grad_fn for y in outputs], set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            reached.add(id(getattr(node, "variable", None)))
            waiting += [before for before, _ in node.next_functions]
    return [x if id(x) in reached else x.detach() for x in operands]


def _stops(call: Recorded) -> bool:
    """Whether some result depends on an operand without being linked to it, as by `detach`."""
    for number, operand in enumerate(call.operands):
        if operand.requires_grad:
            alone = [x if n == number else x.detach() for n, x in enumerate(call.operands)]
            function, point = of_variables(call, alone)
            there = function(*moved(point, random_like(point, 0), 1e-4))
            pairs = zip(call(*alone), there, strict=True)
            if any(not y.requires_grad and not torch.equal(y, z) for y, z in pairs):
                return True
    return False


def _has_surrogate(function: Function, point: Point, number: int) -> bool:
    """Whether it is a staircase in that operand, and yet has a gradient there, as a quantiser."""
    x = point[number].detach().requires_grad_()
    [direction] = random_like([x], 0)

    def at(step: float) -> Point:
        return function(*point[:number], x + step * direction, *point[number + 1 :])

    here, steps = at(0), (0, -1.01, 1.01)
    if not all(_equal(at(step), at(step + 1e-6)) for step in steps):
        return False
    if all(_equal(here, at(step)) for step in steps):
        return False
    total = dot(here, random_like(here, 0))
    return bool(torch.autograd.grad(total, x, materialize_grads=True)[0].any())


def _equal(first: Point, second: Point) -> bool:
    return all(map(torch.equal, first, second))


def _hermitian(lower: Tensor) -> Tensor:
    half = lower.tril() - lower.diagonal(0, -2, -1).diag_embed() / 2
    return half + half.mH


def _factor(lower: Tensor) -> Tensor:
    """Triangular with a real diagonal, as a Cholesky factor is."""
    return _hermitian(lower).tril()


def _restrictions(function: Function, point: Point, normalised: bool) -> Iterator[Function]:
    """The function, with its operands kept within a structure that it may take for granted.

    An operator that never reads one triangle of a matrix takes it for zero, or the other's mirror.
    """
    if normalised:
        yield lambda first, *rest: function(first.log_softmax(-1), *rest)
    here = function(*point)
    shapes: list[tuple[Callable[[Tensor], Tensor], ...]] = [
        (torch.tril, _hermitian, _factor),
        (torch.triu, lambda x: _hermitian(x.mH), lambda x: _factor(x.mH).mH),
    ]
    for number, x in enumerate(point):
        if x.ndim < 2 or not 1 < x.shape[-1] == x.shape[-2]:
            continue
        for triangle, *others in shapes:
            changed = triangle(x) + random_like([x], 0)[0] * (1 - triangle(torch.ones_like(x)))
            try:
                ignores = _equal(here, function(*point[:number], changed, *point[number + 1 :]))
            except RuntimeError:  # It read the other triangle, and refused it.
                continue
            if ignores:
                yield from (_composed(function, number, each) for each in (triangle, *others))


def _composed(function: Function, number: int, shape: Callable[[Tensor], Tensor]) -> Function:
    return lambda *point: function(*point[:number], shape(point[number]), *point[number + 1 :])


class _Arguments(TorchDispatchMode):
    """Notes what the names of a call's arguments say about its derivative."""

    change_gradient = take_log_probabilities = False

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        call = Call(operator, args, kwargs or {})
        given = _GRADIENT_OPTIONS.keys() & call.arguments.keys()
        self.change_gradient |= any(_GRADIENT_OPTIONS[name](call) for name in given)
        self.take_log_probabilities |= "log_probs" in call.arguments
        return operator(*args, **(kwargs or {}))
