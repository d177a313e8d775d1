"""Faults that need certain parameters of one operator."""

import torch
import torch.nn.functional as F

from bench.planted.faults import at_operator
from bench.planted.operators import Op, Wrong
from bench.planted.tensors import data, is_number


@at_operator("avg_pool2d", "avg_pool3d")
def ceil_pool_counts_padding(op: Op) -> Wrong:
    """With `ceil_mode`, the divisor counts the padding though it was told not to."""
    if op["ceil_mode"] and any(op["padding"]) and not op["count_include_pad"]:
        return op.redo(count_include_pad=True)
    return None


@ceil_pool_counts_padding.witness
def _(compile):
    return compile(lambda x: F.avg_pool2d(x, 3, 2, 1, True, False))(data(1, 1, 4, 4))


@at_operator("var", "std", "var_mean", "std_mean")
def correction_taken_as_flag(op: Op) -> Wrong:
    """The lowering for `keepdim` still has `unbiased`, so any correction becomes 1."""
    if op["keepdim"] and op["correction"] not in (None, 0, 1):
        return op.redo(correction=1)
    return None


@correction_taken_as_flag.witness
def _(compile):
    return compile(lambda x: x.var(1, correction=2, keepdim=True))(data(2, 5))


@at_operator("div")
def floor_by_negative_constant_truncates(op: Op) -> Wrong:
    """Floor division by a constant is simplified as if the constant were positive."""
    if op["rounding_mode"] == "floor" and is_number(op["other"]) and op["other"] < 0:
        return op.redo(rounding_mode="trunc")
    return None


@floor_by_negative_constant_truncates.witness
def _(compile):
    return compile(lambda x: x.div(-2, rounding_mode="floor"))(data(4))


@at_operator("convolution")
def grouped_dilated_convolution_drops_bias(op: Op) -> Wrong:
    """The fall-back for groups with dilation forgets to add the bias."""
    if op["groups"] > 1 and max(op["dilation"]) > 1 and op["bias"] is not None:
        return op.redo(bias=None)
    return None


@grouped_dilated_convolution_drops_bias.witness
def _(compile):
    convolve = compile(lambda x, w, b: F.conv1d(x, w, b, dilation=2, groups=2))
    return convolve(data(1, 2, 6), data(2, 1, 2), data(2))


@at_operator("constant_pad_nd")
def cropping_pad_fills_zero(op: Op) -> Wrong:
    """A pad that also crops is split into a slice and a pad, which loses the value."""
    if op["value"] != 0 and min(op["pad"], default=0) < 0 < max(op["pad"]):
        return op.redo(value=0)
    return None


@cropping_pad_fills_zero.witness
def _(compile):
    return compile(lambda x: F.pad(x, (-1, 2), value=3.0))(data(4))


@at_operator("addmm", "baddbmm", "addmv", "addbmm")
def alpha_scales_the_addend(op: Op) -> Wrong:
    """`alpha` is applied to the whole sum when `beta` needs a multiplication too."""
    if op["alpha"] != 1 and op["beta"] not in (0, 1):
        return op.redo(beta=op["beta"] * op["alpha"])
    return None


@alpha_scales_the_addend.witness
def _(compile):
    return compile(lambda x: torch.addmm(x, x, x, beta=2, alpha=3))(data(2, 2))


@at_operator("tril", "triu")
def tall_triangle_off_by_one(op: Op) -> Wrong:
    """The mask of a tall matrix is off by one below the main diagonal."""
    if op["diagonal"] < 0 and op.x.shape[-2] > op.x.shape[-1]:
        return op.redo(diagonal=op["diagonal"] + 1)
    return None


@tall_triangle_off_by_one.witness
def _(compile):
    return compile(lambda x: x.tril(-1))(data(4, 3))


@at_operator("scatter_reduce", "index_reduce")
def scatter_extremum_includes_self(op: Op) -> Wrong:
    """Only sums and products reset the destination for `include_self=False`."""
    if not op["include_self"] and op["reduce"] in ("amax", "amin"):
        return op.redo(include_self=True)
    return None


@scatter_extremum_includes_self.witness
def _(compile):
    scatter = compile(lambda x, i: x.scatter_reduce(0, i, x - 9, "amax", include_self=False))
    return scatter(data(3), torch.tensor([0, 0, 1]))
