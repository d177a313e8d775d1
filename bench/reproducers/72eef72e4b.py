# [eager, spelling] FusedPadConv2D: fused_pad_conv2d(x, y, mode='SYMMETRIC', padding='VALID') gives
# wrong values
import inspect
from unittest import mock
import numpy as np
import tensorflow as tf


def respelt(model, **spellings):
    """The model, with these functions in place of the ops of `tf.raw_ops` of their names."""

    def either(op, spelling):
        keywords = inspect.signature(spelling).parameters.keys()
        return lambda **given: (spelling if given.keys() <= keywords else op)(**given)

    def call(*inputs):
        ops = {name: either(getattr(tf.raw_ops, name), f) for name, f in spellings.items()}
        with mock.patch.dict(vars(tf.raw_ops), ops):
            return model(*inputs)

    return call


def FusedPadConv2D(input, paddings, filter, mode, strides, padding):
    return tf.nn.conv2d(tf.pad(input, paddings, mode), filter, strides, padding)


def model(x, y):
    return tf.raw_ops.FusedPadConv2D(
        input=x,
        paddings=[[0, 0], [0, 0], [0, 0], [0, 0]],
        filter=y,
        mode="SYMMETRIC",
        strides=[1, 1, 1, 1],
        padding="VALID",
    )


x = tf.constant(np.random.default_rng(2).standard_normal([2, 4, 5, 6]), tf.float32)
y = tf.constant([1.0, 2.0, 3.0, 4.0, 5.0, 6.0], shape=[1, 1, 6, 1])
expected = tf.nest.flatten(respelt(model, FusedPadConv2D=FusedPadConv2D)(x, y))[
    0
]  # By its definition in other ops.
actual = model(x, y)  # By the op.
np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
