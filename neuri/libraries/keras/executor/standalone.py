"""Functions that the executor calls and that reproducers carry, so the two cannot drift apart.

Their text is copied without annotations, so they may use only `keras`, `np`, the standard modules
imported here, the other carried helpers and each other.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np

from neuri.libraries.keras.adapter.helpers import tensor

# From the model's inputs to its loss, and to any tensors that the caller wants to see.
Objective = Callable[[Sequence[Any]], tuple[Any, Any]]


def share_randomness() -> None:
    """Each backend has a generator of its own. This gives them all the same masks and noise."""

    def uniform(shape, minval=0.0, maxval=1.0, dtype=None, seed=None):  # type: ignore[no-untyped-def]
        values = np.random.default_rng(0).uniform(minval, maxval, tuple(shape))
        return tensor(np.asarray(values, keras.backend.standardize_dtype(dtype)))

    def normal(shape, mean=0.0, stddev=1.0, dtype=None, seed=None):  # type: ignore[no-untyped-def]
        values = np.random.default_rng(0).normal(mean, stddev, tuple(shape))
        return tensor(np.asarray(values, keras.backend.standardize_dtype(dtype)))

    def dropout(inputs, rate, noise_shape=None, seed=None):  # type: ignore[no-untyped-def]
        extents = zip(reversed(noise_shape or inputs.shape), reversed(inputs.shape), strict=False)
        shape = [whole if extent is None else extent for extent, whole in extents][::-1]
        kept = np.random.default_rng(0).random(shape) >= rate
        scale = kept / (1 - rate) if rate < 1 else kept
        return inputs * tensor(np.asarray(scale, keras.backend.standardize_dtype(inputs.dtype)))

    random = keras.src.backend.random
    random.uniform, random.normal, random.dropout = uniform, normal, dropout


def labels(kind: str, shape: Sequence[int]) -> Any:
    random = np.random.default_rng(1)
    values = random.uniform(-1, 1, tuple(shape))
    if kind in ("positive", "probabilities"):
        values = values + 1.5
    if kind == "probabilities" and values.ndim:
        values = values / values.sum(-1, keepdims=True)
    if kind == "one-hot" and values.ndim:
        values = values == values.max(-1, keepdims=True, initial=-1)
    if kind in ("bits", "signs"):
        values = np.heaviside(values, 0) if kind == "bits" else np.sign(values)
    return tensor(np.asarray(values, "float32"))


def differentiate(
    objective: Objective, inputs: Sequence[Any], watched: Sequence[int], weights: Sequence[Any]
) -> tuple[Any, list[Any], list[Any]]:
    """What the objective shows, and the gradients of the watched inputs and of the weights."""
    inputs = list(inputs)
    trainable = [weight for weight in weights if weight.trainable]
    if keras.backend.backend() == "torch":
        import torch

        for index in watched:
            inputs[index] = inputs[index].detach().requires_grad_()
        leaves = [inputs[index] for index in watched] + [weight.value for weight in trainable]
        loss, shown = objective(inputs)
        found = torch.autograd.grad(loss, leaves, materialize_grads=True)
    elif keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        leaves = [inputs[index] for index in watched] + [weight.value for weight in trainable]
        with tf.GradientTape() as tape:
            tape.watch(leaves)
            loss, shown = objective(inputs)
        found = tape.gradient(loss, leaves, unconnected_gradients="zero")
    else:
        import jax

        others = [weight for weight in weights if not weight.trainable]

        def stateless(leaves):  # type: ignore[no-untyped-def]
            given = dict(zip(watched, leaves, strict=False))
            values = leaves[len(watched) :] + [weight.value for weight in others]
            state = list(zip(trainable + others, values, strict=True))
            with keras.StatelessScope(state, collect_losses=True):
                loss, shown = objective([given.get(i, each) for i, each in enumerate(inputs)])
                return loss, (shown, [weight.value for weight in others])

        leaves = [inputs[index] for index in watched] + [weight.value for weight in trainable]
        found, (shown, updated) = jax.grad(stateless, has_aux=True)(leaves)
        for weight, value in zip(others, updated, strict=True):
            weight.assign(value)
    return shown, list(found[: len(watched)]), list(found[len(watched) :])


def jitted(function: Callable[..., Any], variables: Sequence[Any], **options: Any) -> Any:
    """The function under `jax.jit`, as Keras runs a model on JAX."""
    import jax

    def stateless(values, inputs):  # type: ignore[no-untyped-def]
        with keras.StatelessScope(list(zip(variables, values, strict=True)), collect_losses=True):
            return function(inputs), [variable.value for variable in variables]

    compiled = jax.jit(stateless, compiler_options=options)

    def call(inputs):  # type: ignore[no-untyped-def]
        result, values = compiled([variable.value for variable in variables], inputs)
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)
        return result

    return call


def on_backend(backend: str) -> Any:
    """What this script observes on another backend. A process can have only one."""
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        subprocess.run([sys.executable, __file__, backend, file.name], check=True)
        return np.load(file.name)


def to_numpy(value: Any) -> Any:
    """Dense, and bfloat16 as float32."""
    if keras.backend.backend() == "torch":
        value = value.detach()
        value = value.float() if "bfloat16" in str(value.dtype) else value
    elif hasattr(value, "dense_shape"):
        value = keras.ops.convert_to_numpy(value)
    elif hasattr(value, "numpy"):  # `np.asarray` fails on TensorFlow's 0-d bfloat16 tensors.
        value = value.numpy()
    array = np.asarray(value)
    return array.astype("float32" if array.dtype.name == "bfloat16" else array.dtype)
