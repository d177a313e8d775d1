# [tflite] SelectV2: wrong values
import os
import numpy as np

os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
import tensorflow as tf


def normal(shape, dtype, seed):
    random = np.random.default_rng(seed)
    if "float" in dtype or "complex" in dtype:
        values = random.standard_normal(shape)
        values = values + 1j * random.standard_normal(shape) if "complex" in dtype else values
        return np.asarray(values).astype(dtype)
    low, high = (0, 2) if dtype == "bool" else (0 if "uint" in dtype else -8, 9)
    return random.integers(low, high, shape).astype(dtype)


def integers(shape, dtype, low, high, seed):
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)


def special(shape, dtype, seed):
    if "float" in dtype or "complex" in dtype:
        from ml_dtypes import finfo

        sizes = [0.0, 1.0, float(finfo(dtype).tiny), float(finfo(dtype).max), np.inf]
        pool = np.array([np.nan, *sizes, *(-size for size in sizes)])
    else:  # An unsigned dtype reads -1 as its greatest value.
        least = np.iinfo(dtype).min if dtype.startswith("int") else 0
        pool = np.array([0, 1, -1, least, -(least + 1)])
    pairs = pool[integers((*shape, 2), "int64", 0, len(pool), seed)]
    return (pairs.view("complex128") if "complex" in dtype else pairs)[..., 0].astype(dtype)


def to_tflite(model, inputs):
    concrete = tf.function(model).get_concrete_function(*inputs)
    return tf.lite.TFLiteConverter.from_concrete_functions([concrete]).convert()


def load_tflite(content, xnnpack):
    kinds = tf.lite.experimental.OpResolverType
    resolver = kinds.AUTO if xnnpack else kinds.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return tf.lite.Interpreter(model_content=content, experimental_op_resolver_type=resolver)


def run_tflite(interpreter, inputs):
    slots = list(zip(interpreter.get_input_details(), inputs, strict=True))
    for slot, x in slots:
        if list(slot["shape"]) != list(x.shape):
            interpreter.resize_tensor_input(slot["index"], x.shape)
    interpreter.allocate_tensors()
    for slot, x in slots:
        if 0 not in x.shape:
            interpreter.set_tensor(slot["index"], np.asarray(x.numpy()))
    interpreter.invoke()
    return [
        np.zeros(slot["shape"], slot["dtype"])
        if 0 in slot["shape"]
        else interpreter.get_tensor(slot["index"])
        for slot in interpreter.get_output_details()
    ]


def model(x0, x2):
    c1 = tf.constant(special((3,), "float32", seed=5))
    t3 = tf.raw_ops.SelectV2(condition=x0, t=c1, e=x2)
    return t3


def example_inputs():
    x0 = tf.constant(normal((1,), "bool", seed=2))
    x2 = tf.constant(normal((), "float32", seed=7))
    return x0, x2


if __name__ == "__main__":
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

    inputs = example_inputs()
    expected = model(*inputs)
    interpreter = load_tflite(to_tflite(model, inputs), xnnpack=False)
    actual = run_tflite(interpreter, inputs)

    expected = tf.constant(tf.nest.flatten(expected)[0]).numpy()
    actual = tf.constant(tf.nest.flatten(actual)[0]).numpy()
    print("eager:", expected)
    print("tflite:", actual)
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-6)
