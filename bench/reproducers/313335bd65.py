# [grappler] FractionalAvgPool + OnesLike: wrong shape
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


def model(x0):
    _, _, t3 = tf.raw_ops.FractionalAvgPool(value=x0, pooling_ratio=[1.0, 1.0, 1.0, 1.0])
    t4 = tf.raw_ops.OnesLike(x=t3)
    return t4


def example_inputs():
    x0 = tf.constant(normal((1, 1, 1, 1), "float32", seed=8))
    return (x0,)


if __name__ == "__main__":
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

    inputs = example_inputs()
    expected = model(*inputs)
    compiled = tf.function(model)
    actual = compiled(*inputs)

    expected = tf.constant(tf.nest.flatten(expected)[0]).numpy()
    actual = tf.constant(tf.nest.flatten(actual)[0]).numpy()
    assert actual.shape == expected.shape, f"{actual.shape}, not {expected.shape}"
