# [xla] Mul under while_loop: y * x gives wrong values (zeros)
import numpy as np
import tensorflow as tf


def body(x, y):
    return y * x


def model(x, y):
    trip = lambda i, x, y, _: (i + 2, x * 0.5, y * 0.5, body(x, y))
    goes_on = lambda i, x, y, _: i < 1
    return tf.while_loop(goes_on, trip, (tf.constant(0), x, y, body(x, y)))[0]


x = tf.constant([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
y = tf.constant([[7.0, 8.0, 9.0], [10.0, 11.0, 12.0]])
expected = model(x, y)
actual = tf.function(model, jit_compile=True)(x, y)
np.testing.assert_array_equal(actual, expected)
