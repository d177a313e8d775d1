# [eager, reverse-mode] LogMatrixDeterminant: wrong derivative; needs complex128
import numpy as np
import tensorflow as tf


def model(x):
    _, a = tf.linalg.slogdet(x)
    return a


x = tf.constant(
    [[complex(0.034, -0.3), complex(1.4, -0.53)], [complex(1.2, 0.57), complex(-0.51, -0.056)]]
)
gradients, differences = tf.test.compute_gradient(model, [x], delta=1e-06)
for actual, expected in zip(gradients, differences):
    np.testing.assert_allclose(actual, expected, rtol=0.0001, atol=0.0001)
