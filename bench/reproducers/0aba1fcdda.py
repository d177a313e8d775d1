# [eager] LSTMBlockCell: failed CHECK at tensor_shape.cc:362: d < dims() (1 vs. 0)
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


def model(x0, x1, x2, x3, x4, x5, x6, x7):
    _, _, _, _, _, _, t14 = tf.raw_ops.LSTMBlockCell(
        x=x0, cs_prev=x1, h_prev=x2, w=x3, wci=x4, wcf=x5, wco=x6, b=x7
    )
    return t14


def example_inputs():
    x0 = tf.constant(normal((), "float32", seed=15))
    x1 = tf.constant(normal((), "float32", seed=1))
    x2 = tf.constant(normal((), "float32", seed=11))
    x3 = tf.constant(normal((), "float32", seed=7))
    x4 = tf.constant(normal((), "float32", seed=6))
    x5 = tf.constant(normal((), "float32", seed=0))
    x6 = tf.constant(normal((), "float32", seed=13))
    x7 = tf.constant(normal((), "float32", seed=5))
    return x0, x1, x2, x3, x4, x5, x6, x7


if __name__ == "__main__":
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

    inputs = example_inputs()
    model(*inputs)
