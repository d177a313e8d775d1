"""Signs that a call's derivative is meant to differ from its differences."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from neuri.libraries.torch.adapter.modes import Function
from neuri.libraries.torch.audit.aten import Call
from neuri.libraries.torch.relations.calls import Recorded
from neuri.libraries.torch.relations.ways.derivatives import (
    Point,
    dot,
    moved,
    of_variables,
    random_like,
)

Shape: TypeAlias = Callable[[Tensor], Tensor]  # Gives a matrix some structure.

# Arguments of ATen that are documented to change the gradient, or to leave some of it out.
_GRADIENT_OPTIONS: dict[str, Callable[[Call], bool]] = {
    "padding_idx": lambda call: call["padding_idx"] not in (None, -1),
    "scale_grad_by_freq": lambda call: bool(call["scale_grad_by_freq"]),
    "max_norm": lambda call: True,
    "quant_min": lambda call: True,
    "full_matrices": lambda call: (
        call["full_matrices"] and call["compute_uv"] and len(set(call["A"].shape[-2:])) > 1
    ),
}
# What the documentation requires of a call's tensors, where only its derivative relies on that.
_DOMAINS: dict[str, Callable[..., Tensor]] = {
    "polar": lambda size, angle: size >= 0,
    "soft_margin_loss": lambda _, target: target.abs() == 1,
    "poisson_nll_loss": lambda _, target: target >= 0,
    "ctc_loss": lambda scores, target: (target > 0).all() & (scores.logsumexp(-1).abs() < 1e-2),
}


def is_outside_domain(call: Recorded) -> bool:
    domain = _DOMAINS.get(call.name.rpartition(".")[2])
    return bool(domain and not domain(*call.operands[:2]).all())


class Arguments(TorchDispatchMode):
    """Notes what the names of a call's arguments say about its derivative."""

    change_gradient = take_log_probabilities = False

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        call = Call(operator, args, kwargs or {})
        given = _GRADIENT_OPTIONS.keys() & call.arguments.keys()
        self.change_gradient |= any(_GRADIENT_OPTIONS[name](call) for name in given)
        self.take_log_probabilities |= "log_probs" in call.arguments
        return operator(*args, **(kwargs or {}))


def connected(operands: Point, outputs: Point) -> list[Tensor]:
    """The operands, of which those that the call declares not differentiable are now constants."""
    reached: set[int] = set()
    waiting, seen = [y.grad_fn for y in outputs], set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            reached.add(id(getattr(node, "variable", None)))
            waiting += [before for before, _ in node.next_functions]
    return [x if id(x) in reached else x.detach() for x in operands]


def stops(call: Recorded) -> bool:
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


def has_surrogate(function: Function, point: Point, number: int) -> bool:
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


_SHAPES: tuple[tuple[Shape, ...], ...] = (
    (torch.tril, _hermitian, _factor),
    (torch.triu, lambda x: _hermitian(x.mH), lambda x: _factor(x.mH).mH),
)


def structures(function: Function, point: Point) -> Iterator[tuple[int, tuple[Shape, ...]]]:
    """Each matrix operand of which the function may assume a structure, and what that may be.

    An operator that never reads one triangle takes it for zero, or for the other's mirror.
    """
    here = function(*point)

    def ignores_all_but(triangle: Shape, number: int) -> bool:
        [noise] = random_like([point[number]], 0)
        changed = point[number] + (noise - triangle(noise))
        try:
            return _equal(here, function(*point[:number], changed, *point[number + 1 :]))
        except RuntimeError:  # It read the other triangle, and refused it.
            return False

    for number, x in enumerate(point):
        if x.ndim > 1 and 1 < x.shape[-1] == x.shape[-2]:
            found = [shapes for shapes in _SHAPES if ignores_all_but(shapes[0], number)]
            if len(found) == 1:  # `trace` reads neither.
                yield number, found[0]
