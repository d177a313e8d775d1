# [eager] MaxPoolGrad: crash (SIGABRT)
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


def model(x0, x1, x2):
    t3 = tf.raw_ops.MaxPoolGrad(
        orig_input=x2,
        orig_output=x0,
        grad=x1,
        ksize=[1, 0, 0, 1],
        strides=[1, 1, 2, 1],
        padding="SAME",
    )
    return t3


def example_inputs():
    x0 = tf.constant(normal((1, 1, 3, 1), "float32", seed=1))
    x1 = tf.constant(normal((1, 1, 3, 1), "float32", seed=0))
    x2 = tf.constant(normal((1, 1, 5, 1), "float32", seed=6))
    return x0, x1, x2


if __name__ == "__main__":
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

    inputs = example_inputs()
    model(*inputs)
