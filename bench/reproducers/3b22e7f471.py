# [eager, reverse-mode] Xlog1py: wrong values; needs complex64
import numpy as np
import tensorflow as tf


def model(x, y):
    return tf.math.xlog1py(y, x)


x = tf.constant([complex(0.7, -2.9), complex(-0.98, -0.35), complex(-1.6, 1.2)])
y = tf.constant([complex(0.7, -2.9), complex(-0.98, -0.35), complex(-1.6, 1.2)])
gradients, differences = tf.test.compute_gradient(lambda x: model(x, y), [x], delta=1e-06)
for actual, expected in zip(gradients, differences):
    np.testing.assert_allclose(actual, expected, rtol=0.0001, atol=0.0001)
