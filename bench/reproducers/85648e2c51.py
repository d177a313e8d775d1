# [grappler] Conv2D + FusedBatchNormV3: UnimplementedError: Fused conv implementation does not
# support grouped convolutions for now. ...
import os

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
import tensorflow as tf


def model(x0, x1, x2, x3, x4, x5):
    a = tf.nn.conv2d(x1, x0, [1, 1, 1, 1], "SAME")
    b, _, _, _, _, _ = tf.raw_ops.FusedBatchNormV3(
        x=a, scale=x2, offset=x3, mean=x4, variance=x5, is_training=False
    )
    return b


x0 = tf.constant([0.7, -0.98], shape=[1, 1, 1, 2])
x1 = tf.constant([0.35, 0.82], shape=[1, 1, 1, 2])
x2 = tf.constant([0.7, -0.98])
x3 = tf.constant([0.7, -0.98])
x4 = tf.constant([0.7, -0.98])
x5 = tf.constant([1.5, 0.71])
model(x0, x1, x2, x3, x4, x5)  # This works.
tf.function(model)(x0, x1, x2, x3, x4, x5)
