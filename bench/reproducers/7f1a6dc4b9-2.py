# [eager, reverse-mode] Xlogy: wrong derivative
import numpy as np
import tensorflow as tf


def model(x, y):
    return tf.math.xlogy(y, x)


x = tf.constant([complex(0.7, -2.9), complex(-0.98, -0.35), complex(-1.6, 1.2)])
y = tf.constant([complex(-0.65, 0.66), complex(-0.17, -1.6), complex(1.7, -0.0052)])
gradients, differences = tf.test.compute_gradient(lambda x: model(x, y), [x], delta=1e-06)
for actual, expected in zip(gradients, differences):
    np.testing.assert_allclose(actual, expected, rtol=0.0001, atol=0.0001)
