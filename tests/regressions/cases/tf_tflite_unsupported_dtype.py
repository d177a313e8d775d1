"""The TFLite converter raises on a float64 add because there is no built-in kernel for it."""

import tensorflow as tf


def model(*inputs):
    a, b = inputs
    return a + b


def example_inputs() -> tuple:
    return (tf.constant([1.0, 2.0], tf.float64), tf.constant([0.5, 0.25], tf.float64))
