# [eager, shape-inference] FractionalAvgPool: wrong shape
import numpy as np
import tensorflow as tf


def model(x):
    _, _, a = tf.raw_ops.FractionalAvgPool(value=x, pooling_ratio=[1.0, 1.0, 1.0, 1.0])
    return a


x = tf.constant(np.random.default_rng(0).standard_normal([2, 3, 4, 5]), tf.float32)
computed = model(x).shape
inferred = tf.function(lambda: model(x)).get_concrete_function().output_shapes
assert inferred.is_compatible_with(computed), (inferred, computed)
