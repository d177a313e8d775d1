"""Tells where the chain rule need not hold, by trying each op of a run on its own operands.

`sqrt(x * x) ** 2` is smooth at 0, but its `sqrt` is not, so a NaN there is no fault. If every op
has a derivative, the gradient must be right, even at a point as special as a zero under `cumprod`.
Only the oracle calls this, so no script carries it.
"""

from collections import defaultdict
from collections.abc import Iterator
from enum import IntFlag
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import execute

from neuri.libraries.tf.audit.intercept import Op, doubles, intercepting, is_numeric
from neuri.libraries.tf.relations.ways import derivatives
from neuri.libraries.tf.relations.ways.comparing import derivative_tolerance
from neuri.libraries.tf.relations.ways.derivatives import Model, Watched, inexact

# Their documentation says that the gradient passes straight through the rounding.
_STRAIGHT_THROUGH = ("FakeQuant", "QuantizeAndDequantize")


class Mark(IntFlag):
    """What lies on some path from an input to a tensor."""

    KINK = 1  # An op whose one-sided differences disagree.
    DECLARED = 2  # An op that gives no gradient, or one that is not meant to be its derivative.
    WRONG = 4  # An op whose own gradient is not its derivative.
    # No such op, in a model file. That may define a gradient itself, or pass values through NumPy.
    OWN = 8
    NO_TANGENT = 16  # An op to whose result forward mode gives the tangent None.


def marks(model: Model, watched: Watched, forward: bool = False) -> Model:
    """Its results have the layout of `differences`, with a `Mark` for each derivative.

    Only with `forward` does it try forward mode, which has to trace each op's gradient.
    """

    def call(*given: Any) -> list[Any]:
        inputs = [tf.identity(x) for x in derivatives.widest(model, given)[0]]
        calls: list[tuple[Op, list[Any]]] = []

        def note(op: Op) -> list[Any]:
            calls.append((op, op.run()))
            return calls[-1][1]

        with intercepting(note):
            results = tf.nest.flatten(model(*inputs))
        places = derivatives.places(inputs, watched)
        paths = _paths(calls, {id(inputs[i]): i for i in places}, forward)
        rows = np.array([[paths[id(y)].get(i, 0) for i in places] for y in results], np.int32)
        if watched is None:
            rows[rows & Mark.WRONG == 0] |= Mark.OWN
        return [tf.constant(row) for row in rows]

    return call


def _paths(
    calls: list[tuple[Op, list[Any]]], inputs: dict[int, int], forward: bool
) -> defaultdict[int, dict[int, int]]:
    """By a tensor's id, the places of the inputs that move it, each with the marks on the way."""
    paths = defaultdict(dict, {key: {place: 0} for key, place in inputs.items()})
    for op, outputs in calls:
        for place, operand in enumerate(op.inputs):
            if not (outputs and (sources := paths[id(operand)])):
                continue
            with np.errstate(all="ignore"):
                own = list(_own_marks(op, place, outputs, forward))
            for output, mark in zip(outputs, own, strict=True):
                for source, earlier in sources.items():
                    if mark is not None or earlier:
                        before = paths[id(output)].get(source, 0)
                        paths[id(output)][source] = before | earlier | (mark or 0)
    return paths


def _own_marks(op: Op, place: int, outputs: list[Any], forward: bool) -> Iterator[int | None]:
    """For each output, as the operand moves. None is an exact output that stays as it is."""
    x = op.inputs[place]
    if not (inexact(x) and all(map(is_numeric, outputs))):
        yield from (0 for _ in outputs)
        return
    h, v = derivatives.step([x, *outputs]), derivatives.direction(x, 0)
    try:
        # The steps differ, or a symmetric jump, as of `sign`, would have equal slopes.
        sides = [op.run(_with(op, place, x + t * v)) for t in (h, -h / 2)]
    except tf.errors.OpError:
        yield from (Mark.KINK for _ in outputs)
        return
    for number, (y, after, before) in enumerate(zip(outputs, *sides, strict=True)):
        if not y.shape == after.shape == before.shape:
            yield Mark.KINK
            continue
        ahead = (doubles(after) - doubles(y)) / h
        behind = (doubles(y) - doubles(before)) / (h / 2)
        # A smooth op's differ by about h, and those at a kink by about the slope.
        if not (np.abs(ahead - behind) < np.sqrt(h) * (1 + np.abs(ahead))).all():
            yield Mark.KINK
        elif inexact(y):
            slopes = (ahead + 2 * behind) / 3
            lost = forward and slopes.any() and _has_no_tangent(op, place, number, v)
            yield _gradient_mark(op, place, number, v, slopes) | (Mark.NO_TANGENT if lost else 0)
        else:
            yield Mark.KINK if ahead.any() else None


def _recorded(op: Op, place: int, operand: Any) -> list[Any]:
    """Runs the op on this operand, in sight of tapes and accumulators."""
    inputs = _with(op, place, operand)
    outputs = op.run(inputs)
    execute.record_gradient(op.full_name, inputs, sum(op.attributes.items(), ()), outputs)
    return outputs


def _has_no_tangent(op: Op, place: int, number: int, v: Any) -> bool:
    """Forward mode differentiates the op's gradient, which may be declared not differentiable."""
    x = tf.identity(op.inputs[place])
    try:
        with tf.autodiff.ForwardAccumulator(x, v) as accumulator:
            outputs = _recorded(op, place, x)
    except (LookupError, NotImplementedError, TypeError, ValueError, tf.errors.OpError):
        return False
    return accumulator.jvp(outputs[number]) is None


def _gradient_mark(op: Op, place: int, number: int, v: Any, slopes: Any) -> int:
    if op.name.startswith(_STRAIGHT_THROUGH):
        return Mark.DECLARED
    x = tf.identity(op.inputs[place])
    with tf.GradientTape() as tape:
        tape.watch(x)
        outputs = _recorded(op, place, x)
    weights = derivatives.weights(outputs[number], 0)
    try:
        gradient = tape.gradient(outputs[number], x, weights)
    except (LookupError, NotImplementedError, ValueError, tf.errors.OpError):
        return 0  # The model's own backward pass did not need it, or would have raised too.
    found = float(derivatives.dot(gradient, v))
    # A gradient may ignore an op's further outputs, such as the statistics of a batch norm.
    ignored = found == 0 and sum(map(inexact, outputs)) > 1
    if gradient is None or ignored:
        return Mark.DECLARED if slopes.any() else 0
    expected = np.sum(np.conj(doubles(weights)) * slopes).real
    like = np.zeros((), derivatives.precision([x, *outputs]).as_numpy_dtype)
    is_right = abs(found - expected) <= derivative_tolerance(like) * (1 + abs(expected))
    if is_right:
        return 0
    return Mark.DECLARED if not slopes.any() and _is_staircase(op, place, number, v) else Mark.WRONG


def _is_staircase(op: Op, place: int, number: int, v: Any) -> bool:
    """Whether it is flat far away too, and yet not constant. Its gradient is then a surrogate."""

    def at(step: float) -> Any:
        return doubles(op.run(_with(op, place, op.inputs[place] + step * v))[number])

    steps = (-1.01, 1.01)
    try:
        is_flat = all(np.array_equal(at(step), at(step + 1e-4)) for step in steps)
        return is_flat and not all(np.array_equal(at(0), at(step)) for step in steps)
    except tf.errors.OpError:
        return False


def _with(op: Op, place: int, operand: Any) -> list[Any]:
    return [*op.inputs[:place], operand, *op.inputs[place + 1 :]]
