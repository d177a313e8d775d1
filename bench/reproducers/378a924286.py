# [xla] AvgPoolGrad: wrong values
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


def in_high_precision(model, inputs):
    for real, imaginary in (tf.float64, tf.complex128), (tf.float32, tf.complex64):
        wide = [tf.cast(x, real) if x.dtype.is_floating else x for x in inputs]
        try:
            return model(*(tf.cast(x, imaginary) if x.dtype.is_complex else x for x in wide))
        except (tf.errors.OpError, TypeError):
            continue  # An op has no kernel for it.
    return model(*inputs)


def model(x0):
    t1 = tf.raw_ops.AvgPoolGrad(
        orig_input_shape=[1, 1, 7, 1],
        grad=x0,
        ksize=[1, 1, 9, 1],
        strides=[1, 1, 5, 1],
        padding="SAME",
    )
    return t1


def example_inputs():
    x0 = tf.constant(normal((1, 1, 2, 1), "float32", seed=14))
    return (x0,)


if __name__ == "__main__":
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

    inputs = example_inputs()
    expected = model(*inputs)
    compiled = tf.function(model, jit_compile=True)
    actual = compiled(*inputs)

    expected = tf.constant(tf.nest.flatten(expected)[0]).numpy()
    actual = tf.constant(tf.nest.flatten(actual)[0]).numpy()
    print("eager:", expected)
    print("xla:", actual)
    print(
        "eager in higher precision:", tf.nest.flatten(in_high_precision(model, inputs))[0].numpy()
    )
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-6)
