"""Eager and XLA list the results of an unsorted top_k in different orders."""

import tensorflow as tf


def model(*inputs):
    (x,) = inputs
    return tf.math.top_k(x, 4, sorted=False).indices


def example_inputs() -> tuple:
    return (tf.constant([3.0, 9.0, 1.0, 9.0, 5.0, 7.0, 2.0, 8.0]),)
