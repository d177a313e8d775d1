# [xla] AvgPoolGrad: wrong values
import os

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
import numpy as np
import tensorflow as tf


def model(x):
    return tf.raw_ops.AvgPoolGrad(
        orig_input_shape=[1, 1, 7, 1],
        grad=x,
        ksize=[1, 1, 9, 1],
        strides=[1, 1, 5, 1],
        padding="SAME",
    )


x = tf.constant([0.7, -0.98], shape=[1, 1, 2, 1])
expected = model(x)
actual = tf.function(model, jit_compile=True)(x)
print("float64:", model(tf.cast(x, tf.float64)))
np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
