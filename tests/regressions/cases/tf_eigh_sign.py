"""Eager and XLA return eigenvectors with different signs."""

import tensorflow as tf


def model(*inputs):
    (x,) = inputs
    return tf.linalg.eigh(x)[1]


def example_inputs() -> tuple:
    return (tf.constant([[4.0, 1.0, -2.0], [1.0, 2.0, 0.5], [-2.0, 0.5, 7.0]]),)
