# [xla] Pow: wrong values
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


def model(x0, x1):
    t2 = tf.raw_ops.Pow(x=x0, y=x1)
    return t2


def example_inputs():
    x0 = tf.constant(
        np.array(
            [[complex(0.9353014587326405, -0.18910186958478786)], [complex(0.0, 0.0)]], "complex128"
        )
    )
    x1 = tf.constant(normal((), "complex128", seed=13))
    return x0, x1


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
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-6)
