"""XLA fails to compile the Round op on an integer tensor."""

import tensorflow as tf


def model(*inputs):
    (x,) = inputs
    return tf.raw_ops.Round(x=x)


def example_inputs() -> tuple:
    return (tf.constant([4, -7, 0], tf.int32),)
