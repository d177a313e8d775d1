# [eager] RaggedTensorToTensor: failed CHECK at tensor.cc:984: 1 == NumElements() (1 vs. 2) Must
# have a one element tensor
import tensorflow as tf

x = tf.constant([-6, 6])
y = tf.constant(0.13)
z = tf.constant(0.13)
tf.raw_ops.RaggedTensorToTensor(
    shape=[0, 0],
    values=y,
    default_value=z,
    row_partition_tensors=[x],
    row_partition_types=["FIRST_DIM_SIZE", "VALUE_ROWIDS"],
)
