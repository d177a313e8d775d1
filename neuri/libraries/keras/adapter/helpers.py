"""Functions that the backend calls and that emitted scripts carry, so the two cannot drift apart.

Their text is copied without annotations, so they may use only `keras`, `np`, the shared recipes
and each other.
"""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from neuri.libraries.common.values import cotangent, uniform


def tensor(values: Any) -> Any:
    dtype = values.dtype.name
    if keras.backend.backend() == "jax":
        import jax

        return jax.numpy.asarray(values, dtype)  # Keras would compile a cast for bfloat16.
    wide = values.astype("float32") if dtype == "bfloat16" else values
    return keras.ops.convert_to_tensor(wide, dtype=dtype)


def weight_values(name: str, shape: Sequence[int], seed: int) -> Any:
    """Scales are near 1, and other weights keep a layer's output about as large as its input."""
    if name.endswith(("gamma", "scale", "variance", "stddev")):
        return uniform(shape, "float32", 0.5, 1.5, seed)
    bound = (3 / max(int(np.prod(shape[:-1])), 3)) ** 0.5
    return uniform(shape, "float32", -bound, bound, seed)


def seeded(layer: Any, *shapes: Any) -> Any:
    """Builds a new layer for inputs of these shapes, with the same weights on every backend."""
    if not layer.built:
        layer.build(*shapes)
        for seed, weight in enumerate(layer.weights):
            if weight.name != "rnn_state":  # It starts at zero, as after `reset_state`.
                values = weight_values(weight.name, weight.shape, seed)
                weight.assign(tensor(values.astype(weight.dtype)))
    return layer


def shape_of(inputs: Any) -> Any:
    if isinstance(inputs, (list, tuple)):
        return [shape_of(each) for each in inputs]
    return tuple(inputs.shape)


def tensors(result: Any) -> list[Any]:
    """The tensors in a result, however they are nested."""
    if isinstance(result, (list, tuple)):
        return [each for part in result for each in tensors(part)]
    return [] if result is None else [result]


def objective(model: Any, inputs: Sequence[Any]) -> Any:
    """An uneven sum of the model's results in training mode, plus its regularisers."""
    results = [keras.ops.cast(each, "float32") for each in tensors(model(inputs, training=True))]
    terms = [each * tensor(cotangent(shape_of(each), "float32")) for each in results]
    return sum(keras.ops.sum(keras.ops.cast(each, "float32")) for each in terms + model.losses)


def backward(model: Any, inputs: Sequence[Any], watched: Sequence[int]) -> list[Any]:
    """The gradients of the watched inputs, and then of the trainable weights."""
    backend = keras.backend.backend()
    if backend == "torch":
        import torch

        leaves = [inputs[index].requires_grad_() for index in watched]
        loss = objective(model, inputs)
        leaves += [weight.value for weight in model.trainable_weights]
        if not leaves or not loss.requires_grad:
            return [None] * len(leaves)
        return list(torch.autograd.grad(loss, leaves, allow_unused=True))
    if backend == "tensorflow":
        import tensorflow as tf

        leaves = [inputs[index] for index in watched]
        with tf.GradientTape() as tape:
            tape.watch(leaves)
            loss = objective(model, inputs)
        return list(tape.gradient(loss, leaves + [each.value for each in model.trainable_weights]))
    objective(model, inputs)  # JAX's pass below changes no state, and NumPy has no gradients.
    weights = model.trainable_weights
    if backend == "numpy":
        return [None] * (len(watched) + len(weights))
    import jax

    leaves = [inputs[index] for index in watched] + [weight.value for weight in weights]
    return list(jax.grad(lambda given: stateless(model, inputs, watched, given))(leaves))


def stateless(model: Any, inputs: Sequence[Any], watched: Sequence[int], leaves: Any) -> Any:
    """`objective` as a pure function of the watched inputs and the trainable weights."""
    given = dict(zip(watched, leaves, strict=False))
    state = list(zip(model.trainable_weights, leaves[len(watched) :], strict=True))
    with keras.StatelessScope(state, collect_losses=True):
        return objective(model, [given.get(index, each) for index, each in enumerate(inputs)])


def descend(optimizer: Any, model: Any, gradients: Sequence[Any]) -> None:
    pairs = zip(reversed(gradients), reversed(model.trainable_weights), strict=False)
    if updates := [(gradient, weight) for gradient, weight in pairs if gradient is not None]:
        optimizer.apply_gradients(updates)
