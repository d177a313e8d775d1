# [xla] TopKV2: InvalidArgumentError: Binary op xor with different element types: s32[2,3] and
# s64[2,3]. [TopKV2]
import tensorflow as tf


def model(x):
    _, a = tf.math.top_k(x, 1, index_type=tf.int64)
    return a


x = tf.constant([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], tf.bfloat16)
model(x)  # This works.
tf.function(model, jit_compile=True)(x)
