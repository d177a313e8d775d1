# [grappler] Conv2D + FusedBatchNormV3: UnimplementedError: Fused conv implementation does not
# support grouped convolutions for now. ...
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


def uniform(shape, dtype, low, high, seed):
    share = np.random.default_rng(seed).random((2, *shape))
    real, imaginary = (1 - share) * low + share * high
    return np.asarray(real + 1j * imaginary if "complex" in dtype else real).astype(dtype)


def model(x0, x1, x2, x3, x4, x5):
    t6 = tf.raw_ops.Conv2D(input=x1, filter=x0, strides=[1, 1, 1, 1], padding="SAME")
    t7, _, _, _, _, _ = tf.raw_ops.FusedBatchNormV3(
        x=t6, scale=x2, offset=x3, mean=x4, variance=x5, is_training=False
    )
    return t7


def example_inputs():
    x0 = tf.constant(normal((1, 1, 1, 2), "float32", seed=14))
    x1 = tf.constant(normal((1, 1, 1, 2), "float32", seed=1))
    x2 = tf.constant(normal((2,), "float32", seed=14))
    x3 = tf.constant(normal((2,), "float32", seed=14))
    x4 = tf.constant(normal((2,), "float32", seed=14))
    x5 = tf.constant(uniform((2,), "float32", 0.5, 1.5, seed=10))
    return x0, x1, x2, x3, x4, x5


if __name__ == "__main__":
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

    inputs = example_inputs()
    expected = model(*inputs)
    compiled = tf.function(model)
    actual = compiled(*inputs)
