"""The same values, stored in other ways."""

# A script has no names for the types of the inner functions.
# mypy: disable-error-code="no-untyped-def"

from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor

from neuri.libraries.torch.adapter.helpers import is_inexact, tensors

Function: TypeAlias = Callable[..., Any]


def dense(x: Any) -> Any:
    if not isinstance(x, torch.Tensor):
        return x
    values = x.detach().dequantize() if x.is_quantized else x.detach().to_dense()
    return values.resolve_conj().resolve_neg().requires_grad_(x.requires_grad)


def rearranged(x: Any) -> Any:
    """Channels last for images and volumes, column-major for matrices, and a vector with gaps."""
    if not isinstance(x, torch.Tensor) or x.layout != torch.strided or x.dim() == 0:
        return x
    if x.dim() == 1:
        values = x.detach().repeat_interleave(2)[::2]
    else:
        axis = 1 if x.dim() in (4, 5) else -2
        values = x.detach().movedim(axis, -1).contiguous().movedim(-1, axis)
    return values.detach().requires_grad_(x.requires_grad)


def lazily_flipped(x: Any) -> Any:
    """With the conjugate bit, as `x.conj()` has it, or the negative bit, as `x.conj().imag`."""
    if not isinstance(x, torch.Tensor) or x.layout != torch.strided or not is_inexact(x):
        return x
    values = x.detach().conj_physical().conj() if x.is_complex() else torch._neg_view(-x.detach())
    return values.detach().requires_grad_(x.requires_grad)


def thinned(x: Tensor) -> Tensor:
    """With zeros in a fixed two fifths of its places, so that a sparse tensor leaves some out."""
    return x.masked_fill((torch.arange(x.numel()) * 3 % 5 < 2).reshape(x.shape), 0)


def stepped(x: Tensor) -> Tensor:
    """The nearest values that `quantised` holds."""
    return (x.nan_to_num().clamp(-6, 6) * 20).round() * 0.05


def on_floats(model: Function, convert: Callable[[Tensor], Tensor]) -> Function:
    """Converts the floating-point inputs, and makes the results dense."""

    def call(*inputs):
        given = [convert(x) if isinstance(x, torch.Tensor) and is_inexact(x) else x for x in inputs]
        return [dense(y) for y in tensors(model(*given))]

    return call


def quantisation(model: Function, convert: Callable[[Tensor], Tensor], part: int) -> Function:
    """For each element of each result: its step, or its least or greatest possible value."""

    def limits(y: Tensor) -> tuple[Any, Any, Any]:
        if not y.is_quantized:
            return 0.0, -torch.inf, torch.inf
        if y.qscheme() == torch.per_tensor_affine:
            step, zero = y.q_scale(), y.q_zero_point()
        else:
            shape = [-1 if axis == y.q_per_channel_axis() else 1 for axis in range(y.dim())]
            step = y.q_per_channel_scales().reshape(shape)
            zero = y.q_per_channel_zero_points().reshape(shape)
        codes = torch.iinfo(y.dtype)
        return step, (codes.min - zero) * step, (codes.max - zero) * step

    def call(*inputs):
        given = [convert(x) if isinstance(x, torch.Tensor) and is_inexact(x) else x for x in inputs]
        return [torch.zeros(y.shape) + limits(y)[part] for y in tensors(model(*given))]

    return call


def masked_out_as(fill: float) -> Any:
    """A context in which `torch.masked` gives this value wherever it promises none."""
    from unittest import mock

    def filling(function: Function) -> Function:
        def call(*args, **kwargs):
            result = function(*args, **kwargs)
            if kwargs.get("mask") is None:
                return result
            kept = torch.masked._output_mask(function, *args, **kwargs)
            return result.where(kept.bool(), torch.tensor(fill).to(result.dtype))

        return call

    names = torch.masked._ops.__all__
    filled: Any = {name: filling(getattr(torch.masked, name)) for name in names}
    return mock.patch.multiple(torch.masked, **filled)


def of_nested(model: Function) -> Function:
    """Gives the first part of each nested result, then the second part of each, and so on."""

    def call(*inputs):
        results = tensors(model(*inputs))
        count = next(x.size(0) for x in inputs if x.is_nested)
        if not all(y.is_nested and y.size(0) == count for y in results):
            raise NotImplementedError("a result does not have one part for each part of the input")
        return [y.unbind()[n] for n in range(count) for y in results]

    return call


def part_by_part(model: Function) -> Function:
    """Gives the same, by running the model on each part as a dense batch of one."""

    def call(*inputs):
        parts = []
        for n in range(next(x.size(0) for x in inputs if x.is_nested)):
            batch = [x.unbind()[n][None].clone() if x.is_nested else x.clone() for x in inputs]
            # A shape may depend on the values of all parts, as that of `one_hot` does.
            shapes = [y.shape for y in tensors(model(*map(torch.zeros_like, batch)))]
            results = tensors(model(*batch))
            if shapes != [y.shape for y in results]:
                raise NotImplementedError("a shape depends on the values")
            parts += results
        if not all(y.shape[:1] == (1,) for y in parts):
            raise NotImplementedError("the model does not keep the batch axis")
        return [y[0] for y in parts]

    return call
