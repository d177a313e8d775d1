# [grappler, dynamic] MatrixDiagV2 + ShapeN: wrong values (zeros)
import os

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
import numpy as np
import tensorflow as tf


def model(x, y, z):
    a = tf.raw_ops.MatrixDiagV2(diagonal=x, k=1, num_rows=1, num_cols=-1, padding_value=y)
    return tf.raw_ops.ShapeN(input=[a, z])[0]


x = tf.constant([1.0])
y = tf.constant(2.0)
z = tf.constant([[3.0]])
expected = model(x, y, z)
actual = tf.function(
    model, input_signature=[tf.TensorSpec([None]), tf.TensorSpec([]), tf.TensorSpec([None, None])]
)(x, y, z)
np.testing.assert_array_equal(actual, expected)
