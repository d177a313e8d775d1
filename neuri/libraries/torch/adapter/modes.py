"""What a graph's `under` lines do. Each takes a function of tensors to a tuple of them.

The backend calls these functions, and emitted scripts carry their text.
"""

# A script has no names for the types of the inner functions.
# mypy: disable-error-code="no-untyped-def, untyped-decorator"

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from neuri.libraries.torch.adapter.helpers import backward, cotangent, is_inexact

Function: TypeAlias = Callable[..., tuple[Tensor, ...]]


def of_inexact(function: Function, inputs: Sequence[Tensor], first: bool = False) -> Any:
    """The function of just those inputs that can have a derivative, and those inputs."""
    places = [n for n, x in enumerate(inputs) if is_inexact(x)][: 1 if first else None]

    def narrowed(*chosen):
        given = dict(zip(places, chosen, strict=True))
        outputs = function(*(given.get(n, x) for n, x in enumerate(inputs)))
        return tuple(y for y in outputs if is_inexact(y))

    return narrowed, tuple(inputs[n] for n in places)


def autocast(function: Function, dtype: torch.dtype) -> Any:
    return torch.autocast(torch.get_default_device().type, dtype)(function)


def inference_mode(function: Function) -> Any:
    return torch.inference_mode()(function)


def without_onednn(function: Function) -> Any:
    return torch.backends.mkldnn.flags(False, None, None, None)(function)


def math_attention(function: Function) -> Any:
    return torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH)(function)


def functionalize(function: Function, remove: str) -> Any:
    return torch.func.functionalize(function, remove=remove)


def deterministic(function: Function) -> Function:
    def call(*inputs):
        torch.use_deterministic_algorithms(True, warn_only=True)
        try:
            return function(*inputs)
        finally:
            torch.use_deterministic_algorithms(False)

    return call


def threads(function: Function, count: int) -> Function:
    def call(*inputs):
        torch.set_num_threads(count)
        try:
            return function(*inputs)
        finally:
            torch.set_num_threads(1)

    return call


def dispatch_mode(function: Function) -> Function:
    """As under a tensor subclass, for which many operators take another path."""

    class Through(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            return operator(*args, **(kwargs or {}))

    def call(*inputs):
        with Through():
            return function(*inputs)

    return call


def vmap(function: Function, axis: int, inputs: slice, randomness: str) -> Function:
    """Over two copies of some of the inputs."""

    def call(*given):
        axes = tuple(axis if n in range(len(given))[inputs] else None for n in range(len(given)))
        batch = [x if axes[n] is None else torch.stack([x, x], axis) for n, x in enumerate(given)]
        return torch.vmap(function, axes, randomness=randomness)(*batch)

    return call


def jvp(function: Function, first: bool = False) -> Function:
    def call(*inputs):
        narrowed, primals = of_inexact(function, inputs, first)
        outputs, tangents = torch.func.jvp(narrowed, primals, tuple(cotangent(x) for x in primals))
        return (*outputs, *tangents)

    return call


def forward_ad(function: Function, first: bool = False) -> Function:
    def call(*inputs):
        ad = torch.autograd.forward_ad
        narrowed, primals = of_inexact(function, inputs, first)
        with ad.dual_level():
            duals = narrowed(*(ad.make_dual(x, cotangent(x)) for x in primals))
            pairs = [ad.unpack_dual(y) for y in duals]
        tangents = (torch.zeros_like(y) if tangent is None else tangent for y, tangent in pairs)
        return (*(y for y, _ in pairs), *tangents)

    return call


def vjp(function: Function) -> Function:
    def call(*inputs):
        narrowed, primals = of_inexact(function, inputs)
        outputs, pull = torch.func.vjp(narrowed, *primals)
        return (*outputs, *pull(tuple(cotangent(y) for y in outputs)))

    return call


def or_zeros(found: Sequence[Any], leaves: Sequence[Tensor], batched: bool = False) -> Any:
    """No gradient and a gradient of zeros mean the same, so each leaf keeps its place."""

    def zeros(x: Tensor) -> Tensor:
        if x.is_nested:
            return torch.zeros_like(x)
        return torch.zeros((2, *x.shape) if batched else x.shape, dtype=x.dtype, device=x.device)

    return [zeros(x) if y is None else y for x, y in zip(leaves, found, strict=True)]


def gradients(function: Function, order: int = 1, batched: bool = False) -> Any:
    """Gives the gradients of the gradients and so on, in place of the results."""

    @torch.enable_grad()
    def call(*inputs):
        narrowed, primals = of_inexact(function, inputs)
        leaves = [x if x.requires_grad else x.detach().requires_grad_() for x in primals]
        results = narrowed(*(x.clone() for x in leaves))
        for _ in range(order):
            results = [y.to_dense() for y in results if y.requires_grad]
            seeds = [cotangent(y).requires_grad_() for y in results]
            seeds = [torch.stack([seed, seed]) if batched else seed for seed in seeds]
            options = {"create_graph": True, "allow_unused": True, "is_grads_batched": batched}
            results = or_zeros(
                torch.autograd.grad(results, leaves, seeds, **options), leaves, batched
            )
        return tuple(results)

    return call


def optimizer(function: Function, name: str, **options: Any) -> Any:
    """Trains the inputs for two steps, and gives them in place of the results."""

    @torch.enable_grad()
    def call(*inputs):
        narrowed, primals = of_inexact(function, inputs)
        leaves = [x.detach().clone().requires_grad_() for x in primals]
        trainer = getattr(torch.optim, name)(leaves, **options)
        for _ in range(2):
            trainer.zero_grad()
            backward(narrowed(*leaves))
            trainer.step()
        return tuple(x.detach() for x in leaves)

    return call
