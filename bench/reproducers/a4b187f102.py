# [xla] SqrtGrad: wrong values
import numpy as np
import tensorflow as tf


def model(x, y):
    return tf.raw_ops.SqrtGrad(y=x, dy=y)


x = tf.constant(complex(0.35, 0.82), tf.complex64)
y = tf.constant(complex(-1.1, -0.73), tf.complex64)
expected = model(x, y)
actual = tf.function(model, jit_compile=True)(x, y)
print("float64:", model(tf.cast(x, tf.complex128), tf.cast(y, tf.complex128)))
np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
