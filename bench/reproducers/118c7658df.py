# [grappler] Conv2D + FusedBatchNormV3: UnimplementedError: Fused conv implementation does not
# support grouped convolutions for now. ...
import os

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
import tensorflow as tf


def model(x0, x1, x2, x3, x4, x5):
    a = tf.nn.conv2d(x4, x5, [1, 1, 1, 1], "SAME")
    b, _, _, _, _, _ = tf.raw_ops.FusedBatchNormV3(
        x=a, scale=x0, offset=x1, mean=x2, variance=x3, is_training=False
    )
    return b


x0 = tf.constant([1.0, 2.0])
x1 = tf.constant([3.0, 4.0])
x2 = tf.constant([5.0, 6.0])
x3 = tf.constant([7.0, 8.0])
x4 = tf.constant([9.0, 10.0], shape=[1, 1, 1, 2])
x5 = tf.constant([11.0, 12.0], shape=[1, 1, 1, 2])
model(x0, x1, x2, x3, x4, x5)  # This works.
tf.function(model)(x0, x1, x2, x3, x4, x5)
