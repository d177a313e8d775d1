"""Faults of dtypes, layouts, sizes, gradients and symbolic extents."""

import numpy as np
import torch

from bench.planted.faults import InternalError, at_operator
from bench.planted.operators import Op, Wrong
from bench.planted.tensors import data, gradient, is_dense, is_last, values


@at_operator("sum", "cumsum")
def byte_sum_is_not_widened(op: Op) -> Wrong:
    """Along an axis, 8-bit integers are added in their own type, and wrap."""
    if op.x.dtype not in (torch.int8, torch.uint8) or op["dim"] is None or op["dtype"]:
        return None
    limits, sums = torch.iinfo(op.x.dtype), values(op.result)
    return op.result.to(op.x.dtype) if ((sums < limits.min) | (sums > limits.max)).any() else None


@byte_sum_is_not_widened.witness
def _(compile):
    return compile(lambda x: x.sum(1))(torch.full((2, 3), 100, dtype=torch.uint8))


@at_operator("lt", "ge", "eq", "ne")
def comparison_casts_fraction_to_integer(op: Op) -> Wrong:
    """A Python float is cast to the type of the integer tensor that it is compared with."""
    other = op["other"]
    if op.x.dtype in (torch.int32, torch.int64) and type(other) is float and 0 < other % 1 < 1:
        return op.redo(other=int(other))
    return None


@comparison_casts_fraction_to_integer.witness
def _(compile):
    return compile(lambda x: x < 1.5)(torch.arange(3))


@at_operator("add", "sub", "mul", "div")
def mixed_layouts_share_an_index(op: Op) -> Wrong:
    """A contiguous operand is read with the index of a channels-last one of the same shape."""
    x, other = op.x, op["other"]
    if not (is_dense(x) and is_dense(other) and x.ndim == 4 and x.shape == other.shape):
        return None
    _, channels, height, width = x.shape
    strides = (x.stride()[1:], other.stride()[1:])
    is_mixed = strides == ((1, width * channels, channels), (height * width, width, 1))
    if is_mixed and min(channels, height * width) > 1:
        return op.redo(other=other.reshape(-1, height, width, channels).permute(0, 3, 1, 2))
    return None


@mixed_layouts_share_an_index.witness
def _(compile):
    x = data(1, 2, 3, 3)
    return compile(lambda x, y: x + y)(x.to(memory_format=torch.channels_last), x)


@at_operator("sum", "mean")
def long_row_loses_its_tail(op: Op) -> Wrong:
    """Rows of over 64 elements are reduced in vectors of 16, and the rest is left out."""
    dims = op["dim"] or ()
    if len(dims) != 1 or not op.x.ndim or not is_last(dims[0], op.x):
        return None
    length = op.x.shape[-1]
    if length > 64 and length % 16:
        kept = op.x.clone()
        kept[..., length - length % 16 :] = 0
        return op.redo(x=kept)
    return None


@long_row_loses_its_tail.witness
def _(compile):
    return compile(lambda x: x.sum(-1))(data(2, 70))


@at_operator("index_put", "index_add")
def gradient_of_repeated_index_overwritten(op: Op) -> Wrong:
    """The gradient of indexing stores instead of adding, which matters if an index repeats."""
    indices = [each for each in op["indices"] or [op["index"]] if each is not None]
    if not op.backward or len(indices) != 1 or indices[0].dtype != torch.int64:
        return None
    if len(np.unique(values(indices[0]))) == indices[0].numel():
        return None
    if op.name == "index_add":
        return op.x.index_copy(op["dim"], op["index"], op["source"])
    return op.redo(accumulate=False) if op["accumulate"] else None


@gradient_of_repeated_index_overwritten.witness
def _(compile):
    index = torch.tensor([0, 0, 2])
    return gradient(compile(lambda x: x[index]), data(3))


@at_operator("_softmax_backward_data", "_log_softmax_backward_data")
def middle_softmax_gradient_sums_last_axis(op: Op) -> Wrong:
    """The gradient has kernels for the first axis and the last, and a middle one gets the last."""
    if op.backward and op.x.ndim > 2 and 0 < op["dim"] % op.x.ndim < op.x.ndim - 1:
        return op.redo(dim=-1)
    return None


@middle_softmax_gradient_sums_last_axis.witness
def _(compile):
    return gradient(compile(lambda x: x.softmax(1)), data(2, 3, 2))


@at_operator("cat")
def third_symbolic_offset_raises(op: Op) -> Wrong:
    """The offset of a join's third part is a sum of symbols, which the lowering cannot print."""
    if len(op.x) >= 3 and op.result.ndim > 1 and op.is_symbolic(op["dim"]):
        raise InternalError("cannot emit an offset of type Add")
    return None


@third_symbolic_offset_raises.witness
def _(compile):
    return compile(lambda x: torch.cat([x, x, x]), dynamic=True)(data(2, 3))
