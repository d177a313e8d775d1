"""Casting NaN or a too-large float to int32 gives INT_MIN in eager and a saturated value
under XLA.
"""

import tensorflow as tf


def model(*inputs):
    (x,) = inputs
    return tf.cast(x, tf.int32)


def example_inputs() -> tuple:
    return (tf.constant([float("nan"), 1e12, 2.5]),)
