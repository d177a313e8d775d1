# [eager, reverse-mode] MatrixSquareRoot: wrong values; needs complex128
import numpy as np
import tensorflow as tf


def model(x):
    return tf.linalg.sqrtm(x)


x = tf.constant(
    [[complex(-1.1, -0.25), complex(-0.73, 0.13)], [complex(-0.78, 0.84), complex(0.27, 0.86)]]
)
gradients, differences = tf.test.compute_gradient(model, [x], delta=1e-06)
for actual, expected in zip(gradients, differences):
    np.testing.assert_allclose(actual, expected, rtol=0.0001, atol=0.0001)
