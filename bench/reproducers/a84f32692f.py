# [xla] ResizeBilinear: wrong gradient
import numpy as np
import tensorflow as tf


def model(x):
    return tf.compat.v1.image.resize_bilinear(x, [1, 1])


def gradient(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        outputs = model(x)
    return tape.gradient(outputs, x, tf.constant([0.25], shape=[1, 1, 1, 1]))


x = tf.constant([0.13], tf.bfloat16, shape=[1, 1, 1, 1])
expected = gradient(x)
actual = tf.function(gradient, jit_compile=True)(x)
np.testing.assert_allclose(np.float32(actual), np.float32(expected), rtol=1e-2, atol=1e-2)
