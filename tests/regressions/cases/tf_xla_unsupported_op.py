"""XLA raises on bicubic resize because it has no kernel for the op."""

import tensorflow as tf


def model(*inputs):
    (x,) = inputs
    return tf.image.resize(x, (3, 5), method="bicubic")


def example_inputs() -> tuple:
    return (tf.reshape(tf.range(8.0), (1, 2, 4, 1)),)
