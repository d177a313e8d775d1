"""Which elements of an op's outputs depend on the tainted elements of its operands."""

from typing import Any

import numpy as np
import tensorflow as tf

from neuri.libraries.common.taint import CODE_BITS, output_codes, over_last_axes
from neuri.libraries.tf.audit import kinds
from neuri.libraries.tf.audit.intercept import Op, doubles, is_inexact, tensor_like
from neuri.stages.observation import Array


def passed_on(op: Op, inherited: list[Array], outputs: list[Any], whole: bool) -> list[Array]:
    """The codes that each output inherits. `whole` forbids following single elements."""
    shapes = [tuple(each.shape) if 0 not in each.shape else () for each in outputs]
    elementwise = op.name in kinds.ELEMENTWISE or op.full_name == "SelectV2"
    tainted = {place for place, codes in enumerate(inherited) if codes.any()}
    followed = tainted and not whole and all(0 not in each.shape for each in [*op.inputs, *outputs])
    if followed and op.name == "IdentityN":
        return inherited
    if followed and tainted <= op.data_places and (found := _followed(op, inherited, outputs)):
        return found
    return [output_codes(shape, 0, inherited, [], elementwise and not whole) for shape in shapes]


def _followed(op: Op, inherited: list[Array], outputs: list[Any]) -> list[Array] | None:
    operands = [
        np.broadcast_to(codes, x.shape) for codes, x in zip(inherited, op.inputs, strict=True)
    ]
    plain = [codes & CODE_BITS for codes in operands]
    if op.name in kinds.MOVES and op.name not in ("Bitcast", "ReadVariableOp"):
        return _moved(op, plain if op.name in kinds.ROUTED else operands)
    if op.name in kinds.REDUCTIONS:
        return [reduced(op, plain[0], outputs[0])]
    if op.name in kinds.LAST_AXES and not any(each.any() for each in plain[1:]):
        batch = plain[0].max(tuple(range(plain[0].ndim))[-kinds.LAST_AXES[op.name] :])
        return [over_last_axes(batch, tuple(each.shape)) for each in outputs]
    if op.name in kinds.SUMS and is_inexact(outputs[0]):
        return _reached_by_nan(op, plain)
    return None


def reduced(op: Op, marks: Array, output: Any) -> Array:
    """For each result of a reduction, the highest mark among the elements that it reads."""
    axes = tuple({int(axis) % max(marks.ndim, 1) for axis in op.inputs[1].numpy().ravel()})
    return np.asarray(marks.max(axes if marks.ndim else None, initial=0)).reshape(output.shape)


def _moved(op: Op, operands: list[Array]) -> list[Array] | None:
    """Runs the op on the codes in place of the data."""
    inputs = [
        tensor_like(codes, tf.int32) if place in op.data_places else each
        for place, (codes, each) in enumerate(zip(operands, op.inputs, strict=True))
    ]
    try:
        moved = op.run(inputs, **dict.fromkeys(op.data_attributes, tf.int32.as_datatype_enum))
    except tf.errors.OpError:  # It has no kernel for int32.
        return None
    return [np.asarray(each.numpy()) for each in moved]


def _reached_by_nan(op: Op, operands: list[Array]) -> list[Array] | None:
    """A NaN shows in every sum of products that it enters."""
    if "Conv" in op.name and operands[1].any():  # One kernel skips padding, and another multiplies.
        return None
    inputs = [
        tensor_like(np.where(codes, np.nan, doubles(each)), each.dtype) if codes.any() else each
        for codes, each in zip(operands, op.inputs, strict=True)
    ]
    code = max(each.max(initial=0) for each in operands)
    return [np.asarray(np.isnan(doubles(each)) * code) for each in op.run(inputs)]
