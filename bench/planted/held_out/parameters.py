"""Faults that need certain parameters of one operator."""

import math

import torch
import torch.nn.functional as F

from bench.planted.faults import at_operator
from bench.planted.operators import Op, Wrong
from bench.planted.tensors import data, is_last

_BORDER, _REFLECTION, _MEAN = 1, 2, 1


@at_operator("grid_sampler_2d", "grid_sampler_3d")
def aligned_reflection_clamps(op: Op) -> Wrong:
    """With `align_corners`, coordinates are clamped before they are reflected."""
    if op["padding_mode"] == _REFLECTION and op["align_corners"]:
        return op.redo(padding_mode=_BORDER)
    return None


@aligned_reflection_clamps.witness
def _(compile):
    sample = compile(lambda x, grid: F.grid_sample(x, grid, "bilinear", "reflection", True))
    return sample(data(1, 1, 3, 3), data(1, 2, 2, 2))


@at_operator("roll")
def later_negative_shift_loses_sign(op: Op) -> Wrong:
    """Only the first of several shifts is normalised, and the others lose their sign."""
    first, *later = op["shifts"]
    if any(each < 0 for each in later):
        return op.redo(shifts=[first, *map(abs, later)])
    return None


@later_negative_shift_loses_sign.witness
def _(compile):
    return compile(lambda x: x.roll((1, -1), (0, 1)))(data(2, 3))


@at_operator("topk")
def smallest_along_outer_axis_descend(op: Op) -> Wrong:
    """The smallest elements along an outer axis come in descending order."""
    if not op["largest"] and op["sorted"] and op["k"] > 1 and not is_last(op["dim"], op.x):
        return [each.flip(op["dim"]) for each in op.result]
    return None


@smallest_along_outer_axis_descend.witness
def _(compile):
    return compile(lambda x: x.topk(2, 0, largest=False).values)(data(3, 2))


@at_operator("native_layer_norm")
def norm_without_bias_drops_weight(op: Op) -> Wrong:
    """Over several axes, the affine step is emitted only if there is a bias."""
    if len(op["normalized_shape"]) > 1 and op["weight"] is not None and op["bias"] is None:
        return op.redo(weight=None)
    return None


@norm_without_bias_drops_weight.witness
def _(compile):
    return compile(lambda x, w: F.layer_norm(x, (2, 3), w))(data(2, 2, 3), data(2, 3))


@at_operator("index_add")
def inner_index_add_drops_alpha(op: Op) -> Wrong:
    """Along any axis but the first it becomes a scatter, which has no `alpha`."""
    if op["alpha"] != 1 and op.x.ndim > 1 and op["dim"] % op.x.ndim:
        return op.redo(alpha=1)
    return None


@inner_index_add_drops_alpha.witness
def _(compile):
    return compile(lambda x, i: x.index_add(1, i, x, alpha=2))(data(2, 2), torch.tensor([1, 0]))


@at_operator("linalg_vector_norm")
def odd_norm_omits_absolute_value(op: Op) -> Wrong:
    """With `keepdim`, `abs` is left out for every whole order above 1, and not only even ones."""
    order = op["ord"]
    is_odd = math.isfinite(order) and order > 1 and order % 2 == 1
    if is_odd and op["keepdim"] and op.x.is_floating_point():
        return op.x.pow(order).sum(op["dim"], keepdim=True).abs().pow(1 / order)
    return None


@odd_norm_omits_absolute_value.witness
def _(compile):
    return compile(lambda x: torch.linalg.vector_norm(x, 3, 0, keepdim=True))(data(4))


@at_operator("softplus")
def threshold_compared_before_scaling(op: Op) -> Wrong:
    """A threshold that is given is compared with `x`, and not with `beta * x`."""
    if op["beta"] not in (0, 1) and op["threshold"] != 20:
        return op.redo(threshold=op["threshold"] * op["beta"])
    return None


@threshold_compared_before_scaling.witness
def _(compile):
    return compile(lambda x: F.softplus(x, 2, 1))(data(6))


@at_operator("nll_loss_forward", "nll_loss2d_forward")
def weighted_mean_divides_by_count(op: Op) -> Wrong:
    """The mean of a weighted loss divides by the number of targets, not by their weights."""
    if op["weight"] is not None and op["reduction"] == _MEAN:
        loss, total = op.result
        return loss * total / op["target"].numel(), total
    return None


@weighted_mean_divides_by_count.witness
def _(compile):
    loss = compile(lambda x, target, weight: F.nll_loss(x, target, weight))
    return loss(data(2, 3), torch.tensor([0, 2]), torch.tensor([2.0, 1.0, 3.0]))
