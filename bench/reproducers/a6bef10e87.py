# [xla] BroadcastTo under data_dependent: InvalidArgumentError: Invalid shape broadcast from
# f32[<=4] to [0,0,0,2] [BroadcastTo]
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


def computed_zero(inputs):
    """One that a compiler cannot fold."""
    counts = [tf.reduce_sum(tf.cast(tf.cast(x, tf.float32) > 0, tf.int32)) for x in inputs[:1]]
    return tf.minimum(sum(counts), 0)


def data_dependent(function, axis):
    """Changes no value, but a compiler knows only a bound on the first input's extent there."""

    def call(*inputs):
        lengths = [x.shape[axis] if x.shape.rank else 0 for x in inputs]
        if not inputs or lengths[0] < 2:
            return function(*inputs)
        every = tf.where(tf.range(2 * lengths[0]) < lengths[0] + computed_zero(inputs))[:, 0]
        alike = [length == lengths[0] for length in lengths]
        return function(
            *(tf.gather(x, every, axis=axis) if alike[n] else x for n, x in enumerate(inputs))
        )

    return call


def model(x0):
    def body(x0):
        t1 = tf.raw_ops.BroadcastTo(input=x0, shape=[0, 0, 0, 2])
        return (t1,)

    return data_dependent(body, axis=-1)(x0)


def example_inputs():
    x0 = tf.constant(normal((2,), "float32", seed=14))
    return (x0,)


if __name__ == "__main__":
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

    inputs = example_inputs()
    expected = model(*inputs)
    compiled = tf.function(model, jit_compile=True)
    actual = compiled(*inputs)
