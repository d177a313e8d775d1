# [grappler] FractionalAvgPool + OnesLike: wrong shape
import os

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
import tensorflow as tf


def model(x):
    _, _, a = tf.raw_ops.FractionalAvgPool(value=x, pooling_ratio=[1.0, 1.0, 1.0, 1.0])
    return tf.raw_ops.OnesLike(x=a)


x = tf.constant([-1.7], shape=[1, 1, 1, 1])
expected = model(x)
actual = tf.function(model)(x)
assert expected.shape == actual.shape, (actual.shape, expected.shape)
