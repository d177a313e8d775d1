# [eager, second-order] EuclideanNorm: euclidean_norm(x, axis=0) gives wrong values; needs
# complex128
import numpy as np
import tensorflow as tf


def model(x):
    return tf.math.reduce_euclidean_norm(x, 0)


def gradient(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        outputs = model(x)
    return tape.gradient(outputs, x, tf.constant(complex(0.25, -0.125)))


x = tf.constant([complex(1.1, -2.6), complex(1.8, -0.14)])
gradients, differences = tf.test.compute_gradient(gradient, [x], delta=1e-06)
for actual, expected in zip(gradients, differences):
    np.testing.assert_allclose(actual, expected, rtol=0.0001, atol=0.0001)
