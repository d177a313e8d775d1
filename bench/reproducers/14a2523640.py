# [grappler] OnesLike: wrong values
import os

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
import numpy as np
import tensorflow as tf


def model(x):
    return tf.raw_ops.OnesLike(x=x)


x = tf.constant(7, tf.uint32)
expected = model(x)
actual = tf.function(model)(x)
np.testing.assert_array_equal(actual, expected)
