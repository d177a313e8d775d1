# [eager, reverse-mode] UnsortedSegmentProd: unsorted_segment_prod(y, x, num_segments=3) gives wrong
# values; needs complex128
import numpy as np
import tensorflow as tf


def model(x, y):
    return tf.math.unsorted_segment_prod(y, x, 3)


x = tf.constant([2, 1, 1])
y = tf.constant([complex(-1.7, -0.35), complex(-1.3, -2.3), complex(-1.4, -0.19)])
gradients, differences = tf.test.compute_gradient(lambda y: model(x, y), [y], delta=1e-06)
for actual, expected in zip(gradients, differences):
    np.testing.assert_allclose(actual, expected, rtol=0.0001, atol=0.0001)
