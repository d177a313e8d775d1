# [torch, backward] Conv1DTranspose: RuntimeError: grad_weight needs to be contiguous
import os

os.environ["KERAS_BACKEND"] = "torch"

os.environ.setdefault("KERAS_X64_MODE", "explicit_x64")

import keras
import numpy as np


def uniform(shape, dtype, low, high, seed):
    share = np.random.default_rng(seed).random((2, *shape))
    real, imaginary = (1 - share) * low + share * high
    return np.asarray(real + 1j * imaginary if "complex" in dtype else real).astype(dtype)


def cotangent(shape, dtype):
    """Uneven, so that a misplaced gradient shows, and exact in every dtype."""
    values = (np.arange(np.prod(shape, dtype=int)) * 3 % 7 + 1) / 4
    return (values * (1 - 0.5j) if "complex" in dtype else values).reshape(shape).astype(dtype)


def tensor(values):
    dtype = values.dtype.name
    if keras.backend.backend() == "jax":
        import jax

        return jax.numpy.asarray(values, dtype)  # Keras would compile a cast for bfloat16.
    wide = values.astype("float32") if dtype == "bfloat16" else values
    return keras.ops.convert_to_tensor(wide, dtype=dtype)


def weight_values(name, shape, seed):
    """Scales are near 1, and other weights keep a layer's output about as large as its input."""
    if name.endswith(("gamma", "scale", "variance", "stddev")):
        return uniform(shape, "float32", 0.5, 1.5, seed)
    bound = (3 / max(int(np.prod(shape[:-1])), 3)) ** 0.5
    return uniform(shape, "float32", -bound, bound, seed)


def seeded(layer, *shapes):
    """Builds a new layer for inputs of these shapes, with the same weights on every backend."""
    if not layer.built:
        layer.build(*shapes)
        for seed, weight in enumerate(layer.weights):
            if weight.name != "rnn_state":  # It starts at zero, as after `reset_state`.
                values = weight_values(weight.name, weight.shape, seed)
                weight.assign(tensor(values.astype(weight.dtype)))
    return layer


def shape_of(inputs):
    if isinstance(inputs, (list, tuple)):
        return [shape_of(each) for each in inputs]
    return tuple(inputs.shape)


def tensors(result):
    """The tensors in a result, however they are nested."""
    if isinstance(result, (list, tuple)):
        return [each for part in result for each in tensors(part)]
    return [] if result is None else [result]


def objective(model, inputs):
    """An uneven sum of the model's results in training mode, plus its regularisers."""
    results = [keras.ops.cast(each, "float32") for each in tensors(model(inputs, training=True))]
    terms = [each * tensor(cotangent(shape_of(each), "float32")) for each in results]
    return sum(keras.ops.sum(keras.ops.cast(each, "float32")) for each in terms + model.losses)


def stateless(model, inputs, watched, leaves):
    """`objective` as a pure function of the watched inputs and the trainable weights."""
    given = dict(zip(watched, leaves, strict=False))
    state = list(zip(model.trainable_weights, leaves[len(watched) :], strict=True))
    with keras.StatelessScope(state, collect_losses=True):
        return objective(model, [given.get(index, each) for index, each in enumerate(inputs)])


def labels(kind, shape):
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


def differentiate(objective, inputs, watched, weights):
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


class Model(keras.Model):
    def __init__(self):
        super().__init__(autocast=False)
        self.conv1dtranspose_0 = seeded(
            keras.layers.Conv1DTranspose(filters=2, kernel_size=(4,)), (1, 2, 1)
        )
        self.built = True

    def call(self, inputs, training=False):
        (x0,) = inputs
        t1 = self.conv1dtranspose_0(x0, training=training)
        return t1


def example_inputs():
    x0 = tensor(np.array([[[2.0], [-2.6]]], "float32"))
    return (x0,)


def observe():
    model = Model()

    def objective(inputs):
        results = tensors(model(inputs, training=True))
        loss = sum(keras.ops.cast(each, "float32") for each in model.losses)
        loss += keras.losses.MeanSquaredError()(labels("real", results[0].shape), results[0])
        return loss, (loss, results)

    def step(inputs):
        (loss, results), by_input, by_weight = differentiate(objective, inputs, [0], model.weights)

    step(example_inputs())


if __name__ == "__main__":
    # It runs on tensorflow and on jax.
    observe()
