# [eager, forward-mode] SegmentMax: wrong values
import numpy as np
import tensorflow as tf


def model(x, y):
    return tf.math.segment_max(y, x)


x = tf.constant([1, 1], tf.int64)
y = tf.constant([1.0, 2.0], tf.float64)
tf.random.set_seed(0)
point, function = [y], lambda y: model(x, y)
tangents = [tf.cast(tf.random.normal(p.shape), p.dtype) for p in point]
forward = tf.autodiff.ForwardAccumulator(point, tangents)
with forward, tf.GradientTape() as tape:
    tape.watch(point)
    result = function(*point)
weights = tf.cast(tf.random.normal(result.shape), result.dtype)
gradients = tape.gradient(result, point, weights, unconnected_gradients="zero")
expected = sum(
    tf.math.real(tf.reduce_sum(tf.math.conj(p) * q)) for p, q in zip(gradients, tangents)
)
actual = tf.math.real(tf.reduce_sum(tf.math.conj(weights) * forward.jvp(result, "zero")))
np.testing.assert_allclose(actual, expected, rtol=0.0001, atol=0.0001)
