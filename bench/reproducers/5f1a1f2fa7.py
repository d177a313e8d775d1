# [xla] Bitcast: internal-assertion: InternalError: during context _:
import tensorflow as tf


def model(x):
    a = tf.bitcast(x, tf.int16)
    return tf.bitcast(a, tf.uint8)


x = tf.constant([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
model(x)  # This works.
tf.function(model, jit_compile=True)(x)
