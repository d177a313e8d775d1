# [grappler] Bitcast: bitcast(bitcast(x, type=int16), type=uint8) gives a wrong shape ([2, 3, 4] in
# place of [2, 3, 2, 2])
import os

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
import tensorflow as tf


def model(x):
    a = tf.bitcast(x, tf.int16)
    return tf.bitcast(a, tf.uint8)


x = tf.constant([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
expected = model(x)
actual = tf.function(model)(x)
assert expected.shape == actual.shape, (actual.shape, expected.shape)
