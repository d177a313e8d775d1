# [eager, reverse-mode] Cumprod: cumprod(x, axis=0) gives a wrong derivative; needs complex128
import numpy as np
import tensorflow as tf


def model(x):
    return tf.math.cumprod(x, 0)


x = tf.constant([complex(0.0012, -0.27), complex(0.3, -0.89)])
gradients, differences = tf.test.compute_gradient(model, [x], delta=1e-06)
for actual, expected in zip(gradients, differences):
    np.testing.assert_allclose(actual, expected, rtol=0.0001, atol=0.0001)
