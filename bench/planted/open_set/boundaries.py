"""Faults that need a value at the edge of an operator's domain."""

import math

import numpy as np
import torch

from bench.planted.faults import at_operator
from bench.planted.operators import Op, Wrong
from bench.planted.tensors import data, is_last, values


@at_operator("maximum", "minimum")
def second_nan_not_propagated(op: Op) -> Wrong:
    """`a < b ? b : a` propagates a NaN in its first operand only."""
    if (np.isnan(values(op["other"])) & ~np.isnan(values(op.x))).any():
        return torch.where(op["other"].isnan(), op.x, op.result)
    return None


@second_nan_not_propagated.witness
def _(compile):
    return compile(lambda x, y: x.maximum(y))(data(2), torch.tensor([0, math.nan]))


@at_operator("_softmax", "_log_softmax")
def outer_softmax_overflows(op: Op) -> Wrong:
    """Along an outer axis, the maximum is not subtracted before `exp`."""
    if is_last(op["dim"], op.x) or not (values(op.x) > 89).any():
        return None
    powers = op.x.float().exp()
    shares = powers / powers.sum(op["dim"], keepdim=True)
    return shares if op.name == "_softmax" else shares.log()


@outer_softmax_overflows.witness
def _(compile):
    return compile(lambda x: x.softmax(0))(data(2, 3) + 100)


@at_operator("remainder")
def zero_remainder_becomes_divisor(op: Op) -> Wrong:
    """The fix for differing signs adds a negative divisor to a remainder of zero as well."""
    hit = (values(op.result) == 0) & (values(op["other"]) < 0) & (values(op.x) > 0)
    return torch.where(torch.as_tensor(hit), op["other"], op.result) if hit.any() else None


@zero_remainder_becomes_divisor.witness
def _(compile):
    return compile(lambda x: x % -3)(torch.tensor([5, 6]))


@at_operator("argmax", "argmin")
def outer_argmax_takes_last_tie(op: Op) -> Wrong:
    """Along an outer axis the comparison is not strict, so a tie goes to the last index."""
    if op["dim"] is None or is_last(op["dim"], op.x):
        return None
    dim, x = op["dim"], values(op.x)
    extreme = (np.max if op.name == "argmax" else np.min)(x, dim, keepdims=True)
    if ((x == extreme).sum(dim) > 1).any():
        return op.x.shape[dim] - 1 - op.redo(x=op.x.flip(dim))
    return None


@outer_argmax_takes_last_tie.witness
def _(compile):
    return compile(lambda x: x.argmax(0))(torch.tensor([[1.0, 2.0], [1.0, 0.0]]))


@at_operator("prod", "all")
def empty_product_is_zero(op: Op) -> Wrong:
    """A reduction over an empty axis gives zeros, whatever its identity."""
    if op["dim"] is not None and op.x.numel() == 0 < op.result.numel():
        return torch.zeros_like(op.result)
    return None


@empty_product_is_zero.witness
def _(compile):
    return compile(lambda x: x.prod(1))(data(2, 0))


@at_operator("add", "sub", "mul")
def wide_integer_constant_wraps(op: Op) -> Wrong:
    """A Python integer beside an int64 tensor is emitted as a 32-bit literal."""
    other = op["other"]
    if type(other) is int and op.result.dtype == torch.int64 and not -(2**31) <= other < 2**31:
        return op.redo(other=(other + 2**31) % 2**32 - 2**31)
    return None


@wide_integer_constant_wraps.witness
def _(compile):
    return compile(lambda x: x + 2**31)(torch.arange(3))
