# [xla] Conv3D: conv3d(x, y, padding='SAME') gives wrong values in eager mode, not in xla
import os

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
import numpy as np
import tensorflow as tf


def model(x, y):
    return tf.nn.conv3d(x, y, [1, 2, 2, 3, 1], "SAME")


x = tf.constant(np.random.default_rng(8).standard_normal([2, 4, 5, 3, 7]), tf.float32)
y = tf.constant([1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0], shape=[1, 1, 1, 7, 1])
expected = model(x, y)
actual = tf.function(model, jit_compile=True)(x, y)
print("float64:", model(tf.cast(x, tf.float64), tf.cast(y, tf.float64)))
np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
