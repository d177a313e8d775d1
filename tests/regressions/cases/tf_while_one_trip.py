"""XLA folds a one-trip integer while loop with a stride above one to its start value."""

import tensorflow as tf


def model(*inputs):
    (x,) = inputs
    (n,) = tf.while_loop(lambda i: i < 1, lambda i: (i + 7,), (tf.constant(0),))
    return x + n


def example_inputs() -> tuple:
    return (tf.constant([10, 20]),)
