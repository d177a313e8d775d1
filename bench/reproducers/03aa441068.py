# [grappler] Sqrt + TruncateDiv: truncate_div(x, sqrt(y)) gives wrong values
import os

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
import numpy as np
import tensorflow as tf


def model(x, y):
    a = tf.sqrt(y)
    return tf.truncatediv(x, a)


x = tf.constant([1.0, 2.0, 3.0])
y = tf.constant([4.0, 5.0, 6.0])
expected = model(x, y)
actual = tf.function(model)(x, y)
print("float64:", model(tf.cast(x, tf.float64), tf.cast(y, tf.float64)))
np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
