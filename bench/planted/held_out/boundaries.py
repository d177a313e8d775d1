"""Faults that need a value at the edge of an operator's domain."""

import math

import numpy as np
import torch

from bench.planted.faults import at_operator
from bench.planted.operators import Op, Wrong
from bench.planted.tensors import data, is_dense, is_number, values


@at_operator("round")
def negative_half_rounds_up(op: Op) -> Wrong:
    """`floor(x + 0.5)` is corrected to the even neighbour for positive halves only."""
    if op["decimals"] or not op.x.is_floating_point():
        return None
    x = values(op.x)
    hit = (x < 0) & (values(op.result) == x - 0.5) & (x - 0.5 != x)
    return op.result + torch.as_tensor(hit) if hit.any() else None


@negative_half_rounds_up.witness
def _(compile):
    return compile(lambda x: x.round())(torch.tensor([-1.5, 1.5]))


@at_operator("pow")
def zero_to_the_zero_is_nan(op: Op) -> Wrong:
    """A tensor exponent is lowered to `exp(y * log(x))`, which is NaN where both are zero."""
    if not (is_dense(op["exponent"]) and op.result.is_floating_point()):
        return None
    hit = (values(op.x) == 0) & (values(op["exponent"]) == 0)
    return op.result.masked_fill(torch.as_tensor(hit), math.nan) if hit.any() else None


@zero_to_the_zero_is_nan.witness
def _(compile):
    return compile(lambda x, y: x**y)(torch.tensor([0.0, 2.0]), torch.tensor([0.0, 1.0]))


@at_operator("logsumexp")
def infinite_maximum_is_subtracted(op: Op) -> Wrong:
    """Without `keepdim`, the maximum is subtracted even if it is infinite."""
    if not op["keepdim"] and op.x.numel() and np.isinf(values(op.result)).any():
        return op.result.masked_fill(op.result.isinf(), math.nan)
    return None


@infinite_maximum_is_subtracted.witness
def _(compile):
    return compile(lambda x: x.logsumexp(1))(torch.tensor([[0, 1], [-math.inf, -math.inf]]))


@at_operator("clamp")
def crossed_bounds_give_the_lower(op: Op) -> Wrong:
    """Constant bounds are applied in the wrong order, which shows if they cross."""
    if is_number(op["min"]) and is_number(op["max"]) and op["min"] > op["max"]:
        return op.result.clamp(min=op["min"])
    return None


@crossed_bounds_give_the_lower.witness
def _(compile):
    return compile(lambda x: x.clamp(1, -1))(data(3))


@at_operator("copysign", "atan2")
def negative_zero_taken_as_positive(op: Op) -> Wrong:
    """The sign is found by `< 0`, which misses a negative zero."""
    name = "other" if op.name == "copysign" else "self"
    signs = values(op[name])
    if is_dense(op[name]) and ((signs == 0) & np.signbit(signs)).any():
        return op.redo(**{name: op[name] + 0.0})
    return None


@negative_zero_taken_as_positive.witness
def _(compile):
    return compile(lambda x, y: x.copysign(y))(data(2), torch.tensor([-0.0, 1.0]))


@at_operator("index")
def most_negative_index_not_wrapped(op: Op) -> Wrong:
    """An index tensor wraps only above minus the extent, and that value reads the last element."""
    for dim, index in enumerate(op["indices"]):
        if index is None:
            continue
        if index.dtype not in (torch.int32, torch.int64):
            return None
        extent = op.x.shape[dim]
        if extent > 1 and (values(index) == -extent).any():
            indices = list(op["indices"])
            indices[dim] = index.masked_fill(index == -extent, -1)
            return op.redo(indices=indices)
    return None


@most_negative_index_not_wrapped.witness
def _(compile):
    return compile(lambda x, i: x[i])(data(3), torch.tensor([-3, 1]))
