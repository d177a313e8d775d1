"""Functions that the backend calls and that emitted scripts carry, so the two cannot drift apart.

The emitter copies their text, without annotations. They may use only `tf`, `np`, the recipes and
each other.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from neuri.libraries.common.values import cotangent


def cotangent_for(result: Any) -> Any:
    if result.shape.is_fully_defined():
        return tf.constant(cotangent(result.shape, result.dtype.name))
    period = tf.constant(cotangent((7,), result.dtype.name))
    return tf.reshape(tf.gather(period, tf.range(tf.size(result)) % 7), tf.shape(result))


def backward(
    model: Callable[..., Any], inputs: Sequence[Any], watched: Sequence[int]
) -> tuple[list[Any], list[Any]]:
    """The results, and the gradient of each watched input: None if no result depends on it."""
    sources = [inputs[place] for place in watched]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        results = tf.nest.flatten(model(*inputs))
    outputs = [each for each in results if each.dtype.is_floating or each.dtype.is_complex]
    if not outputs:
        return results, [None] * len(sources)
    seeds = [cotangent_for(each) for each in outputs]
    found = tape.gradient(outputs, sources, seeds)
    return results, [each if each is None else tf.convert_to_tensor(each) for each in found]


def descend(
    inputs: Sequence[Any], gradients: dict[int, Any], weights: Sequence[int], rate: float
) -> list[Any]:
    return [
        each - rate * gradients[place]
        if place in weights and gradients[place] is not None
        else each
        for place, each in enumerate(inputs)
    ]
