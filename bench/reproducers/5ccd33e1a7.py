# [onnx-exporter] Dot: Dot()([x, y]) gives wrong values; needs equal extents
import os
import tempfile

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnx

os.environ.setdefault("KERAS_BACKEND", "torch")
os.environ.setdefault("KERAS_X64_MODE", "explicit_x64")

import keras
import numpy as np


def normal(shape, dtype, seed):
    random = np.random.default_rng(seed)
    if "float" in dtype or "complex" in dtype:
        values = random.standard_normal(shape)
        values = values + 1j * random.standard_normal(shape) if "complex" in dtype else values
        return np.asarray(values).astype(dtype)
    low, high = (0, 2) if dtype == "bool" else (0 if "uint" in dtype else -8, 9)
    return random.integers(low, high, shape).astype(dtype)


def uniform(shape, dtype, low, high, seed):
    share = np.random.default_rng(seed).random((2, *shape))
    real, imaginary = (1 - share) * low + share * high
    return np.asarray(real + 1j * imaginary if "complex" in dtype else real).astype(dtype)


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


def tensors(result):
    """The tensors in a result, however they are nested."""
    if isinstance(result, (list, tuple)):
        return [each for part in result for each in tensors(part)]
    return [] if result is None else [result]


def to_onnx(model, inputs, any_batch):
    """The exported model, and those of the inputs that it has kept."""
    for layer in model._flatten_layers():
        if getattr(layer, "stateful", False):
            layer.reset_state()  # Calls have advanced it, but the reference run starts afresh.
    arrays = {f"input_{i}": np.array(keras.ops.convert_to_numpy(x)) for i, x in enumerate(inputs)}
    specs = []
    for name, x in arrays.items():
        shape = (None, *x.shape[1:]) if any_batch and x.ndim else x.shape
        specs.append(keras.InputSpec(x.dtype.name, shape, name=name))
    with tempfile.TemporaryDirectory() as folder:
        model.export(f"{folder}/model.onnx", "onnx", input_signature=[specs], verbose=False)
        exported = onnx.load(f"{folder}/model.onnx")
    names = [each.name.partition(":")[0] for each in exported.graph.input]
    return exported.SerializeToString(), [arrays[name] for name in names if name in arrays]


def run_onnx(model, inputs, optimize):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]
    return list(session.run(None, dict(zip(names, inputs, strict=True))))


class Model(keras.Model):
    def __init__(self):
        super().__init__(autocast=False)
        self.dot_0 = seeded(keras.layers.Dot(axes=(2, 1)), [(2, 3, 4, 2, 6), (2, 4, 1)])
        self.built = True

    def call(self, inputs, training=False):
        x0, x1 = inputs
        t2 = self.dot_0([x0, x1], training=training)
        return t2


def example_inputs():
    x0 = tensor(normal((2, 3, 4, 2, 6), "float32", seed=2))
    x1 = tensor(np.array([[[1.0], [2.0], [3.0], [4.0]], [[5.0], [6.0], [7.0], [8.0]]], "float32"))
    return x0, x1


if __name__ == "__main__":
    model, inputs = Model(), list(example_inputs())
    expected = [np.array(keras.ops.convert_to_numpy(x)) for x in tensors(model(inputs))]
    exported, arrays = to_onnx(model, inputs, any_batch=False)
    print(onnx.printer.to_text(onnx.load_from_string(exported)))
    outputs = run_onnx(exported, arrays, optimize=False)
    assert len(outputs) == len(expected)
    np.testing.assert_allclose(outputs[0], expected[0], rtol=1e-4, atol=1e-5, strict=True)
