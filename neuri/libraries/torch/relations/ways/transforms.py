"""Other ways to get what the modes in `adapter/modes.py` give, from a model without the mode."""

# A script has no names for the types of the inner functions.
# mypy: disable-error-code="no-untyped-def, no-untyped-call, untyped-decorator"

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from neuri.libraries.torch.adapter.helpers import cotangent, tensors
from neuri.libraries.torch.adapter.modes import of_inexact, or_zeros
from neuri.libraries.torch.relations.ways.derivatives import in_float64, moved, wide
from neuri.libraries.torch.relations.ways.functions import as_function


def without_mode(model: torch.nn.Module, inputs: Sequence[Tensor], first: bool = False) -> Any:
    """The function that a mode would differentiate, and the inputs that are its variables."""
    function, given = as_function(model, inputs)
    weights = [x.detach() for x in given[len(inputs) :]]
    return of_inexact(lambda *xs: function(*xs, *weights), [x.detach() for x in inputs], first)


def pulled(results: Any, leaves: Any, seeds: Any, create_graph: bool = False) -> Any:
    """`torch.autograd.grad`, with zeros for what nothing links."""
    linked = [(y, seed) for y, seed in zip(results, seeds, strict=True) if y.requires_grad]
    if not linked:
        return [torch.zeros_like(x) for x in leaves]
    results, seeds = zip(*linked, strict=True)
    options = {"create_graph": create_graph, "materialize_grads": True}
    return [y.to_dense() for y in torch.autograd.grad(results, leaves, seeds, **options)]


def two_calls(model: torch.nn.Module) -> Any:
    def call(*inputs):
        function, given = as_function(model, inputs)
        return [torch.stack(pair) for pair in zip(function(*given), function(*given), strict=True)]

    return call


def reverse_tangents(model: torch.nn.Module, first: bool = False) -> Any:
    """A gradient is linear in its seed, and the gradient of that gives the tangent."""

    @torch.enable_grad()
    def call(*inputs):
        function, point = without_mode(model, inputs, first)
        outputs = function(*(x.requires_grad_() for x in point))
        seeds = [cotangent(y).requires_grad_() for y in outputs]
        results = pulled(outputs, point, seeds, create_graph=True)
        return *outputs, *pulled(results, seeds, [cotangent(x) for x in point])

    return call


def differenced_tangents(model: torch.nn.Module, first: bool = False) -> Any:
    def call(*inputs):
        function, point = without_mode(model, [wide(x) for x in inputs], first)
        direction = [cotangent(x) for x in point]
        here, ahead, behind = (
            in_float64(function)(*moved(point, direction, step)) for step in (0, 1e-6, -1e-6)
        )
        return *here, *((a - b) / 2e-6 for a, b in zip(ahead, behind, strict=True))

    return call


def autograd_vjp(model: torch.nn.Module) -> Any:
    """It builds a graph, and so takes other formulas than `vjp` does under `no_grad`."""

    @torch.enable_grad()
    def call(*inputs):
        function, point = without_mode(model, inputs)
        outputs = function(*(x.requires_grad_() for x in point))
        return *outputs, *pulled(outputs, point, [cotangent(y) for y in outputs], True)

    return call


def plain_gradients(model: torch.nn.Module, order: int = 1, batched: bool = False) -> Any:
    """The last pass builds no graph, so it uses fused kernels, and it takes one seed at a time."""

    @torch.enable_grad()
    def call(*inputs):
        function, point = of_inexact(lambda *xs: tuple(tensors(model(*xs))), inputs)
        leaves = [x.detach().requires_grad_() for x in point]
        results = function(*(x.clone() for x in leaves))
        for left in reversed(range(order)):
            results = [y.to_dense() for y in results if y.requires_grad]
            seeds = [cotangent(y).requires_grad_() for y in results]
            options = {"create_graph": left > 0, "allow_unused": True}
            results = or_zeros(torch.autograd.grad(results, leaves, seeds, **options), leaves)
        return [torch.stack([y, y]) if batched else y for y in results]

    return call
