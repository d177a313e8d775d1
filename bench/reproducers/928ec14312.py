# [eager, second-order] Xlog1py: wrong second derivative; needs complex128
import numpy as np
import tensorflow as tf


def model(x, y):
    return tf.math.xlog1py(x, y)


def gradient(x, y):
    with tf.GradientTape() as tape:
        tape.watch(y)
        outputs = model(x, y)
    return tape.gradient(
        outputs, y, tf.constant([complex(0.25, -0.125), complex(1.0, -0.5), complex(1.75, -0.875)])
    )


x = tf.constant([complex(0.13, 0.1), complex(-0.13, -0.54), complex(0.64, 0.36)])
y = tf.constant([complex(0.13, 0.1), complex(-0.13, -0.54), complex(0.64, 0.36)])
gradients, differences = tf.test.compute_gradient(lambda y: gradient(x, y), [y], delta=1e-06)
for actual, expected in zip(gradients, differences):
    np.testing.assert_allclose(actual, expected, rtol=0.0001, atol=0.0001)
