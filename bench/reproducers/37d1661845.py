# [xla] NonMaxSuppressionV3: InvalidArgumentError: limit index (2) must be less than or equal to
# dimension size (1) in slice operation; ...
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


def model(x0, x1, x2, x3):
    t4 = tf.raw_ops.NonMaxSuppressionV3(
        boxes=x2, scores=x3, max_output_size=2, iou_threshold=x0, score_threshold=x1
    )
    return t4


def example_inputs():
    x0 = tf.constant(normal((), "float32", seed=1))
    x1 = tf.constant(normal((), "float32", seed=14))
    x2 = tf.constant(normal((1, 4), "float32", seed=15))
    x3 = tf.constant(normal((1,), "float32", seed=9))
    return x0, x1, x2, x3


if __name__ == "__main__":
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

    inputs = example_inputs()
    expected = model(*inputs)
    compiled = tf.function(model, jit_compile=True)
    actual = compiled(*inputs)
