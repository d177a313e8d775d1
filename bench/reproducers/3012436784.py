# [eager, second-order] MulNoNan: wrong values; needs complex64
import numpy as np
import tensorflow as tf


def model(x, y):
    return tf.math.multiply_no_nan(y, x)


def gradient(x, y):
    with tf.GradientTape() as tape:
        tape.watch(x)
        outputs = model(x, y)
    return tape.gradient(
        outputs, x, tf.constant([complex(0.25, -0.125), complex(1.0, -0.5), complex(1.75, -0.875)])
    )


x = tf.constant([complex(1.1, -0.14), complex(1.8, 1.0), complex(-2.6, 1.4)])
y = tf.constant([complex(0.034, -0.51), complex(1.4, -0.3), complex(1.2, -0.53)])
gradients, differences = tf.test.compute_gradient(gradient, [x, y], delta=1e-06)
for actual, expected in zip(gradients, differences):
    np.testing.assert_allclose(actual, expected, rtol=0.0001, atol=0.0001)
