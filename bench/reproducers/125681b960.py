# [xla] TopKV2: InvalidArgumentError: Binary op xor with different element types: s32[1] and s64[1].
# [TopKV2]
import tensorflow as tf


def model(x):
    _, a = tf.math.top_k(x, 0, index_type=tf.int64)
    return a


x = tf.constant([0.13], tf.bfloat16)
model(x)  # This works.
tf.function(model, jit_compile=True)(x)
