"""The TFLite converter turns a whole-tensor L2 normalisation into a per-row one."""

import tensorflow as tf


def model(*inputs):
    (x,) = inputs
    return x / tf.sqrt(tf.reduce_sum(tf.square(x)))


def example_inputs() -> tuple:
    return (tf.constant([[3.0, 4.0], [0.0, 12.0]]),)
