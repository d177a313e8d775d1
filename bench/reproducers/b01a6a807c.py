# [xla] AddV2 under while_loop: wrong values
import numpy as np
import tensorflow as tf


def body(x):
    return x + x


def model(x):
    trip = lambda i, x, _: (i + 5, x * 0.5, body(x))
    goes_on = lambda i, x, _: i < 1
    return tf.while_loop(goes_on, trip, (tf.constant(0), x, body(x)))[0]


x = tf.constant(0.13)
expected = model(x)
actual = tf.function(model, jit_compile=True)(x)
np.testing.assert_array_equal(actual, expected)
