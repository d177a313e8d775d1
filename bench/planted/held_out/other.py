"""Faults of dtypes, layouts, sizes, gradients and symbolic extents."""

import numpy as np
import torch
import torch.nn.functional as F

from bench.planted.faults import InternalError, at_operator
from bench.planted.operators import Op, Wrong
from bench.planted.tensors import data, gradient, values

_INTEGERS = (torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64)


@at_operator("where")
def where_takes_type_of_first_branch(op: Op) -> Wrong:
    """A floating-point second branch is cast to the integer type of the first."""
    if op["self"].dtype in _INTEGERS and op["other"].is_floating_point():
        return op.redo(other=op["other"].to(op["self"].dtype))
    return None


@where_takes_type_of_first_branch.witness
def _(compile):
    return compile(lambda i, x: torch.where(i > 0, i, x))(torch.arange(3), data(3))


@at_operator("_to_copy")
def half_to_bool_goes_through_integer(op: Op) -> Wrong:
    """A 16-bit float becomes a bool by way of an integer, so a fraction is False."""
    if op.x.dtype not in (torch.float16, torch.bfloat16) or op.result.dtype != torch.bool:
        return None
    sizes = np.abs(values(op.x))
    return op.x.trunc().bool() if ((sizes > 0) & (sizes < 1)).any() else None


@half_to_bool_goes_through_integer.witness
def _(compile):
    return compile(lambda x: x.bool())(data(4).half())


@at_operator("cumsum", "cumprod", "prod")
def broadcast_axis_scanned_once(op: Op) -> Wrong:
    """An axis with a stride of zero is taken for one of extent 1."""
    dim = op["dim"]
    if dim is not None and op.x.ndim > 1 and op.x.stride()[dim] == 0 and op.x.shape[dim] > 1:
        return op.redo(x=op.x.narrow(dim, 0, 1))
    return None


@broadcast_axis_scanned_once.witness
def _(compile):
    return compile(lambda x: x.expand(2, 3).cumsum(0))(data(3))


@at_operator("mm", "bmm")
def deep_product_loses_its_tail(op: Op) -> Wrong:
    """An inner extent over 64 is walked in blocks of 16, and the rest is left out."""
    depth = op.x.shape[-1]
    if depth > 64 and depth % 16:
        kept = depth - depth % 16
        return op.redo(x=op.x[..., :kept], mat2=op["mat2"][..., :kept, :])
    return None


@deep_product_loses_its_tail.witness
def _(compile):
    return compile(lambda x, y: x @ y)(data(2, 70), data(70, 2))


@at_operator("max_pool2d_with_indices_backward")
def gradient_of_shared_maximum_overwritten(op: Op) -> Wrong:
    """The gradient of pooling stores instead of adding, which matters if windows overlap."""
    indices = op["indices"]
    if not (op.backward and indices.numel()):
        return None
    planes = np.sort(values(indices).reshape(-1, indices.shape[-2] * indices.shape[-1]))
    if (np.diff(planes) == 0).any():
        zeros = torch.zeros_like(op.result).flatten(-2)
        return zeros.scatter(-1, indices.flatten(-2), op.x.flatten(-2)).reshape(op.result.shape)
    return None


@gradient_of_shared_maximum_overwritten.witness
def _(compile):
    return gradient(compile(lambda x: F.max_pool2d(x, 3, 1)), data(1, 4, 4))


@at_operator("select_backward")
def gradient_of_negative_index_misplaced(op: Op) -> Wrong:
    """On an inner axis, the gradient of a negative index is clamped to the first position."""
    if op.backward and op["dim"] != 0 and -op["input_sizes"][op["dim"]] < op["index"] < 0:
        return op.redo(index=0)
    return None


@gradient_of_negative_index_misplaced.witness
def _(compile):
    return gradient(compile(lambda x: x[:, -1] * 2), data(2, 3))


@at_operator("slice")
def symbolic_ceiling_raises(op: Op) -> Wrong:
    """The extent of a stepped slice of a symbolic axis is a quotient, which cannot be printed."""
    if op["step"] > 1 and op.result.ndim > 1 and op.is_symbolic(op["dim"]):
        raise InternalError("cannot emit an extent of type FloorDiv")
    return None


@symbolic_ceiling_raises.witness
def _(compile):
    return compile(lambda x: x[::2] * 2, dynamic=True)(data(6, 3))
