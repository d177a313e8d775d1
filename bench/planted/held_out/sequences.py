"""Faults of an optimisation that matches several operators."""

from bench.planted.faults import at_operator
from bench.planted.operators import Op, Wrong
from bench.planted.tensors import data, is_last, is_number


@at_operator("slice")
def merged_slices_ignore_step(op: Op) -> Wrong:
    """Two slices of one axis are merged, and the second's start is not scaled by the step."""
    outer = op.after("slice")
    if not outer or outer["step"] == 1 or (outer["dim"] - op["dim"]) % op.x.ndim:
        return None
    dim = op["dim"] % op.x.ndim
    first = slice(outer["start"], None).indices(outer.x.shape[dim])[0]
    second = slice(op["start"], None).indices(op.x.shape[dim])[0]
    if not (second and op.result.numel()):
        return None
    merged = outer.redo(start=first + second, end=None, step=outer["step"] * op["step"])
    return merged.narrow(dim, 0, op.result.shape[dim])


@merged_slices_ignore_step.witness
def _(compile):
    return compile(lambda x: x[::2][1:] * 2)(data(6))


@at_operator("log")
def fused_log_softmax_takes_last_axis(op: Op) -> Wrong:
    """`log` of a softmax is fused, and the replacement has the default axis."""
    softmax = op.after("_softmax")
    if softmax and not is_last(softmax["dim"], op.x):
        return softmax.x.log_softmax(-1)
    return None


@fused_log_softmax_takes_last_axis.witness
def _(compile):
    return compile(lambda x: x.softmax(0).log())(data(2, 3))


@at_operator("flip")
def flips_of_other_axes_cancel(op: Op) -> Wrong:
    """Two flips cancel if they have as many axes, without a look at which."""
    inner = op.after("flip")
    if not inner or op.x.ndim < 2 or len(inner["dims"]) != len(op["dims"]):
        return None
    one, other = ({dim % op.x.ndim for dim in each["dims"]} for each in (inner, op))
    return inner.x if one != other else None


@flips_of_other_axes_cancel.witness
def _(compile):
    return compile(lambda x: x.flip(0).flip(1))(data(2, 3))


@at_operator("rsub")
def folded_constants_keep_sign(op: Op) -> Wrong:
    """`c - (x + a)` is folded to `(c + a) - x`."""
    inner = op.after("add", "sub")
    if inner and is_number(inner["other"]) and inner["other"] and is_number(op["other"]):
        return op.redo(x=inner.redo(other=-inner["other"]))
    return None


@folded_constants_keep_sign.witness
def _(compile):
    return compile(lambda x: 1 - (x + 2))(data(3))
