# [xla] MaxPool3D: wrong values
import os

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
import numpy as np
import tensorflow as tf


def model(x):
    return tf.nn.max_pool3d(x, [1, 1, 1, 1, 1], [1, 3, 1, 1, 1], "SAME")


x = tf.constant([1.8, -3.1, 0.96], shape=[1, 3, 1, 1, 1])
expected = model(x)
actual = tf.function(model, jit_compile=True)(x)
np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
