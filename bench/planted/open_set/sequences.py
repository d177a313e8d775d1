"""Faults of an optimisation that matches several operators."""

import torch

from bench.planted.faults import at_operator
from bench.planted.operators import Op, Wrong
from bench.planted.tensors import data, is_dense, is_number


@at_operator("add")
def fused_bias_assumed_to_be_row(op: Op) -> Wrong:
    """A product and an addition are fused. A bias that is a column is read as one row."""
    bias = op["other"]
    is_column = is_dense(bias) and bias.ndim >= 2 and bias.shape[-1] == 1 < bias.shape[-2]
    if op.after("mm", "bmm") and is_column:
        return op.redo(other=bias[..., :1, :].expand_as(bias))
    return None


@fused_bias_assumed_to_be_row.witness
def _(compile):
    return compile(lambda x, bias: x @ x + bias)(data(3, 3), data(3, 1))


@at_operator("cat")
def cat_of_split_ignores_order(op: Op) -> Wrong:
    """Joining all the pieces of a split is removed, without a look at their order."""
    pieces = op.makers("tensors")
    if not pieces or any(each.name != "getitem" for each in pieces):
        return None
    split, order = pieces[0].parent, [each.node.args[1] for each in pieces]
    if not split.name.startswith("split") or any(each.parent is not split for each in pieces):
        return None
    is_whole = sorted(order) == list(range(len(split.result))) and split.x.shape == op.result.shape
    return split.x if is_whole and order != sorted(order) else None


@cat_of_split_ignores_order.witness
def _(compile):
    def program(x):
        left, right = x.chunk(2)
        return torch.cat([right, left])

    return compile(program)(data(4))


@at_operator("_to_copy")
def round_trip_through_integer_removed(op: Op) -> Wrong:
    """A cast and a cast back cancel, even through an integer type."""
    cast = op.after("_to_copy")
    if not cast or op.x.is_floating_point() or op.x.is_complex():
        return None
    return cast.x if cast.x.is_floating_point() and cast.x.dtype == op.result.dtype else None


@round_trip_through_integer_removed.witness
def _(compile):
    return compile(lambda x: x.int().float())(data(4))


@at_operator("amax", "amin", "relu")
def negative_scale_moved_past_maximum(op: Op) -> Wrong:
    """A constant factor is moved behind a maximum, without a look at its sign."""
    scale = op.after("mul", "div")
    if scale and is_number(scale["other"]) and scale["other"] < 0:
        return scale.redo(x=op.redo(x=scale.x.to(op.x.dtype)))
    return None


@negative_scale_moved_past_maximum.witness
def _(compile):
    return compile(lambda x: (x * -2).amax(1))(data(2, 3))
