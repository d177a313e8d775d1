"""The TFLite converter fails when a length-one constant is added in front of a dense layer."""

import tensorflow as tf


def model(*inputs):
    (x,) = inputs
    return tf.matmul(x + tf.constant([2.0]), tf.constant([[1.0], [0.25]])) + tf.constant([5.0])


def example_inputs() -> tuple:
    return (tf.constant([[1.0, -6.0]]),)
