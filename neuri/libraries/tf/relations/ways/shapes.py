"""What shape functions say of a model's results."""

# A script has no names for the types of the inner functions.
# mypy: disable-error-code="no-untyped-def, no-untyped-call"

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import tensorflow as tf

Model: TypeAlias = Callable[..., Any]


def inferred_shapes(model: Model, inputs: Sequence[Any]) -> list[Any]:
    """Each input is a `tf.TensorSpec`, or a tensor whose values shape functions may read."""
    shapes: list[Any] = []

    def trace():
        arguments = [
            tf.compat.v1.placeholder(x.dtype, x.shape) if isinstance(x, tf.TensorSpec) else x
            for x in inputs
        ]
        shapes.extend(y.shape for y in tf.nest.flatten(model(*arguments)))

    tf.compat.v1.wrap_function(trace, [])
    return shapes


def in_inferred_shapes(model: Model) -> Model:
    """The model's results, with zeros in place of any whose shape is not the inferred one."""

    def call(*inputs):
        results = tf.nest.flatten(model(*inputs))
        for number, shape in enumerate(inferred_shapes(model, inputs)):
            if not shape.is_compatible_with(results[number].shape):
                extents = [1 if extent is None else extent for extent in shape.as_list()]
                results[number] = tf.zeros(extents, results[number].dtype)
        return results

    return call
