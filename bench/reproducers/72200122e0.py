# [xla] Einsum under data_dependent: einsum([y, x], equation='ij,j->i') gives wrong values
import os

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
import numpy as np
import tensorflow as tf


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


def model(x, y):
    def body(x, y):
        a = tf.einsum("ij,j->i", y, x)
        return (a,)

    return data_dependent(body, axis=0)(x, y)


x = tf.constant([1.0, 2.0])
y = tf.constant([[3.0, 4.0], [5.0, 6.0], [7.0, 8.0]])
expected = model(x, y)[0]
actual = tf.function(model, jit_compile=True)(x, y)[0]
print("float64:", model(tf.cast(x, tf.float64), tf.cast(y, tf.float64))[0])
np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
