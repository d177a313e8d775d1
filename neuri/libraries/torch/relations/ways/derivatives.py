"""Ways to take a derivative along a direction.

The model is first made a scalar function: the sum of its outputs, with random weights. Each way
turns a scalar function into another, so a second derivative is one way applied to another.
"""

# A script has no names for the types of the inner functions.
# mypy: disable-error-code="no-untyped-def, no-untyped-call"

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from neuri.libraries.torch.adapter.helpers import is_inexact
from neuri.libraries.torch.adapter.leaves import tensors_of as tensors
from neuri.libraries.torch.adapter.modes import Function
from neuri.libraries.torch.relations.ways.functions import as_function

Scalar: TypeAlias = Callable[..., Tensor]
Point: TypeAlias = Sequence[Tensor]
Method: TypeAlias = Callable[[Scalar, Point], Scalar]
Problem: TypeAlias = tuple[Scalar, Point, Point]


def wide(x: Any) -> Any:
    """A tensor or a dtype in 64 bits."""
    if torch.is_tensor(x):
        return x if x.dtype == wide(x.dtype) else x.to(wide(x.dtype))
    if isinstance(x, torch.dtype) and (x.is_floating_point or x.is_complex):
        return torch.complex128 if x.is_complex else torch.float64
    return x


class InFloat64(torch.overrides.TorchFunctionMode):
    """For a model that makes or casts to narrower tensors."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(function, "__name__", "")
        if name == "view" and isinstance(args[-1], torch.dtype):
            raise NotImplementedError("the bits of a value depend on its precision")
        if name in ("float", "half", "bfloat16", "cfloat", "chalf"):
            function = torch.Tensor.cdouble if name.startswith("c") else torch.Tensor.double
        args, kwargs = torch.utils._pytree.tree_map(wide, (args, kwargs or {}))
        result = function(*args, **kwargs)
        return wide(result) if torch.is_tensor(result) else result


def in_float64(function: Function) -> Function:
    def call(*given):
        with InFloat64():
            return function(*given)

    return call


def random_like(point: Point, seed: int) -> list[Tensor]:
    generator = torch.Generator().manual_seed(seed)
    return [torch.randn(x.shape, dtype=wide(x.dtype), generator=generator).to(x) for x in point]


def dot(xs: Point, ys: Point) -> Tensor:
    products = [(wide(x.to_dense()) * y.conj()).real.sum() for x, y in zip(xs, ys, strict=True)]
    return sum(products[1:], products[0])


def moved(point: Point, direction: Point, step: float) -> list[Tensor]:
    return [x.add(way, alpha=step) for x, way in zip(point, direction, strict=True)]


def differences(function: Scalar, direction: Point, step: float = 1e-6) -> Scalar:
    def call(*point):
        ahead, behind = (function(*moved(point, direction, each)) for each in (step, -step))
        return (ahead - behind) / (2 * step)

    return call


def long_differences(function: Scalar, direction: Point) -> Scalar:
    return differences(function, direction, step=1e-4)


def reverse(function: Scalar, direction: Point, create_graph: bool = False) -> Scalar:
    def call(*point):
        variables = [x.requires_grad_() for x in point]
        result = function(*point)
        if not result.requires_grad:
            return torch.zeros_like(result)
        options = {"create_graph": create_graph, "materialize_grads": True}
        return dot(torch.autograd.grad(result, variables, **options), direction)

    return call


def gradient(function: Scalar, direction: Point) -> Scalar:
    """Reverse mode that can itself be differentiated."""
    return reverse(function, direction, create_graph=True)


def forward(function: Scalar, direction: Point) -> Scalar:
    def call(*point):
        ad = torch.autograd.forward_ad
        with ad.dual_level():
            result, tangent = ad.unpack_dual(function(*map(ad.make_dual, point, direction)))
        return torch.zeros_like(result) if tangent is None else tangent

    return call


def nested_forward(function: Scalar, direction: Point) -> Scalar:
    """Forward mode by `torch.func`, which alone can be nested."""
    return lambda *point: torch.func.jvp(function, point, tuple(direction))[1]


def of_variables(function: Function, given: Point) -> tuple[Function, list[Tensor]]:
    """The function of just those tensors that require a gradient, and their values."""
    constants = [None if x.requires_grad else x for x in given]

    def narrowed(*point):
        variables = iter(point)
        return function(*(next(variables) if x is None else x for x in constants))

    return narrowed, [x.detach().clone() for x in given if x.requires_grad]


def weighted(function: Function, point: Point, seed: int) -> tuple[Scalar, list[Tensor]]:
    """The weighted sum of the outputs, as a function of the point and then the weights."""
    outputs = function(*(x.detach().requires_grad_() for x in point))
    kept = [n for n, y in enumerate(outputs) if y.requires_grad and y.isfinite().all()]
    if not kept:
        raise NotImplementedError("no output is finite and differentiable")

    def total(*arguments):
        outputs = function(*arguments[: len(point)])
        return dot([outputs[n] for n in kept], arguments[len(point) :])

    return total, [*point, *random_like([wide(outputs[n].detach()) for n in kept], seed)]


def problem(function: Function, point: Point, inner: Method | None, seed: int = 0) -> Problem:
    """A scalar function, where to differentiate it, and in which direction."""
    total, arguments = weighted(function, point, seed)
    direction = [*random_like(point, seed + 1), *map(torch.zeros_like, arguments[len(point) :])]
    if inner is None:
        return total, arguments, direction
    # The weights move too, since a backward formula must also be differentiable in its seed.
    return inner(total, direction), arguments, random_like(arguments, seed + 2)


def differentiable(model: torch.nn.Module, inputs: Any) -> tuple[Function, list[Tensor]]:
    """If no input requires a gradient, all that can will."""
    if not any(x.requires_grad for x in tensors(inputs)):
        for x in filter(is_inexact, tensors(inputs)):
            x.requires_grad_()
    function, given = as_function(model, inputs)
    return of_variables(function, [wide(x) for x in given])


def derivative(model: Any, outer: Method, inner: Method | None = None, within: Any = None) -> Any:
    """The model's derivative along a random direction; with `inner`, its second derivative."""

    @torch.enable_grad()
    def call(*inputs):
        function, point = differentiable(model, inputs)
        function = within(function) if within else function
        scalar, arguments, direction = problem(function, point, inner)
        return outer(scalar, direction)(*arguments).detach()

    return call


def check_forward_over_forward(model: Any, inputs: Point) -> None:
    """`gradgradcheck` has no such option."""
    point = tuple(x.detach() for x in inputs if x.requires_grad)
    u, v = (tuple(random_like(point, seed)) for seed in (1, 2))

    def function(*point):
        variables = iter(point)
        outputs = model(*(next(variables) if x.requires_grad else x for x in inputs))
        return [y for y in tensors(outputs) if is_inexact(y)]

    def tangents(*point):
        return torch.func.jvp(function, point, u)[1]

    ahead, behind = (tangents(*moved(point, v, step)) for step in (1e-6, -1e-6))
    expected = [(a - b) / 2e-6 for a, b in zip(ahead, behind, strict=True)]
    actual = torch.func.jvp(tangents, point, v)[1]
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-5)  # As in `gradgradcheck`.
