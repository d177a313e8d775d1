# [eager] RaggedGather: failed CHECK at tensor.cc:976: dtype() == expected_dtype (9 vs. 3) int32
# expected, got int64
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
    _, t4 = tf.nest.flatten(
        tf.raw_ops.RaggedGather(
            params_nested_splits=[x2], params_dense_values=x1, indices=x0, OUTPUT_RAGGED_RANK=0
        )
    )[:2]
    return t4


def example_inputs():
    x0 = tf.constant(np.full((1,), 0, "int64"))
    x1 = tf.constant(normal((1,), "int64", seed=14))
    x2 = tf.constant(np.full((2,), 0, "int32"))
    return x0, x1, x2


if __name__ == "__main__":
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

    inputs = example_inputs()
    model(*inputs)
