# [eager, reverse-mode] SquaredDifference: wrong derivative; needs complex128
import numpy as np
import tensorflow as tf


def model(x, y):
    return tf.math.squared_difference(y, x)


x = tf.constant([complex(0.19, -2.4), complex(-0.52, 1.8), complex(-0.41, 1.1)])
y = tf.constant([complex(-0.8, 0.66), complex(0.24, 1.1), complex(-1.7, -0.45)])
gradients, differences = tf.test.compute_gradient(lambda x: model(x, y), [x], delta=1e-06)
for actual, expected in zip(gradients, differences):
    np.testing.assert_allclose(actual, expected, rtol=0.0001, atol=0.0001)
