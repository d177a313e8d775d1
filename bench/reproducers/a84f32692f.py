# [xla] ResizeBilinear: wrong gradient; needs float16
import numpy as np
import tensorflow as tf


def model(x):
    return tf.compat.v1.image.resize_bilinear(x, [1, 1])


def gradient(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        outputs = model(x)
    return tape.gradient(
        outputs,
        x,
        tf.constant([0.25, 1.0, 1.75, 0.75, 1.5, 0.5, 1.25, 0.25, 1.0, 1.75], shape=[2, 1, 1, 5]),
    )


x = tf.constant(np.random.default_rng(0).standard_normal([2, 3, 4, 5]), tf.float16)
expected = gradient(x)
actual = tf.function(gradient, jit_compile=True)(x)
np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-3)
