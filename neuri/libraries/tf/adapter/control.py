"""What a graph's `under` lines do. Each takes a function of tensors to a tuple of them.

The backend calls these functions, and emitted scripts carry their text.
"""

# A script has no names for the types of the inner functions.
# mypy: disable-error-code="no-untyped-def, no-untyped-call"

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import tensorflow as tf

Function: TypeAlias = Callable[..., tuple[Any, ...]]


def computed_zero(inputs: Sequence[Any]) -> Any:
    """One that a compiler cannot fold."""
    counts = [tf.reduce_sum(tf.cast(tf.cast(x, tf.float32) > 0, tf.int32)) for x in inputs[:1]]
    return tf.minimum(sum(counts), 0)


def cond(function: Function, taken: bool) -> Function:
    """The model is the branch that runs, and the other one gives zeros."""

    def call(*inputs):
        def model():
            return function(*inputs)

        def zeros():
            return tuple(tf.zeros_like(y) for y in model())

        if taken:
            return tuple(tf.nest.flatten(tf.cond(computed_zero(inputs) >= 0, model, zeros)))
        return tuple(tf.nest.flatten(tf.cond(computed_zero(inputs) < 0, zeros, model)))

    return call


def while_loop(function: Function, start: int, stop: int, step: int) -> Function:
    """Each trip runs the model and halves its inputs. Gives the last results, and the counter."""

    def goes_on(i, inputs, results):
        return i < stop if step > 0 else i > stop

    def trip(i, inputs, results):
        halved = tuple(x * 0.5 if x.dtype.is_floating else x for x in inputs)
        return i + step, halved, function(*inputs)

    def call(*inputs):
        i, _, results = tf.while_loop(
            goes_on, trip, (tf.constant(start), inputs, function(*inputs))
        )
        return (*results, i)

    return call


def data_dependent(function: Function, axis: int) -> Function:
    """Changes no value, but a compiler knows only a bound on the first input's extent there."""

    def call(*inputs):
        lengths = [x.shape[axis] if x.shape.rank else 0 for x in inputs]
        if not inputs or lengths[0] < 2:
            return function(*inputs)
        every = tf.where(tf.range(2 * lengths[0]) < lengths[0] + computed_zero(inputs))[:, 0]
        alike = [length == lengths[0] for length in lengths]
        return function(
            *(tf.gather(x, every, axis=axis) if alike[n] else x for n, x in enumerate(inputs))
        )

    return call
