# [grappler] Conv2D + BiasAdd: wrong values
import os

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
import numpy as np
import tensorflow as tf


def model(x, y, z):
    a = tf.nn.conv2d(y, z, [1, 3, 1, 1], "SAME")
    return tf.nn.bias_add(a, x, data_format="NCHW")


x = tf.constant([0.0012, 0.3])
y = tf.constant([-0.8, 0.24, -1.7, 0.66], shape=[1, 4, 1, 1])
z = tf.constant([2.0], shape=[1, 1, 1, 1])
expected = model(x, y, z)
actual = tf.function(model)(x, y, z)
print("float64:", model(tf.cast(x, tf.float64), tf.cast(y, tf.float64), tf.cast(z, tf.float64)))
np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
