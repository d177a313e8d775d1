# [xla] NonMaxSuppressionV3: InvalidArgumentError: limit index (2) must be less than or equal to
# dimension size (1) in slice operation; ...
import tensorflow as tf


def model(x0, x1, x2, x3):
    return tf.image.non_max_suppression(x2, x3, 2, x0, x1)


x0 = tf.constant(0.35)
x1 = tf.constant(0.7)
x2 = tf.constant([[-1.4, -0.94, 0.39, -0.52]])
x3 = tf.constant([-0.8])
model(x0, x1, x2, x3)  # This works.
tf.function(model, jit_compile=True)(x0, x1, x2, x3)
