"""XLA draws different random numbers than eager from the same seeds."""

import tensorflow as tf


def model(*inputs):
    (x,) = inputs
    return x + tf.random.uniform((4,), seed=3)


def example_inputs() -> tuple:
    return (tf.zeros((4,)),)
