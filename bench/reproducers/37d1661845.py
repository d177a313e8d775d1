# [xla] NonMaxSuppressionV4: InvalidArgumentError: limit index (3) must be less than or equal to
# dimension size (2) in slice operation; ...
import tensorflow as tf


def model(x0, x1, x2, x3):
    _, a = tf.raw_ops.NonMaxSuppressionV4(
        boxes=x2,
        scores=x3,
        max_output_size=3,
        iou_threshold=x0,
        score_threshold=x1,
        pad_to_max_output_size=True,
    )
    return a


x0 = tf.constant(1.0)
x1 = tf.constant(2.0)
x2 = tf.constant([[3.0, 4.0, 5.0, 6.0], [7.0, 8.0, 9.0, 10.0]])
x3 = tf.constant([11.0, 12.0])
model(x0, x1, x2, x3)  # This works.
tf.function(model, jit_compile=True)(x0, x1, x2, x3)
