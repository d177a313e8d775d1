# [eager] RaggedGather: failed CHECK at tensor.cc:976: dtype() == expected_dtype (9 vs. 3) int32
# expected, got int64
import tensorflow as tf

x = tf.constant([0], tf.int64)
y = tf.constant([-6], tf.int64)
z = tf.constant(0, tf.int32, [2])
_, a = tf.nest.flatten(
    tf.raw_ops.RaggedGather(
        params_nested_splits=[z], params_dense_values=y, indices=x, OUTPUT_RAGGED_RANK=0
    )
)[:2]
