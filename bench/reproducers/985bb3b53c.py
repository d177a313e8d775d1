# [eager] MaxPoolGrad: crash (SIGABRT)
import os

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
import tensorflow as tf

x = tf.constant([0.35, 0.82, 0.33], shape=[1, 1, 3, 1])
y = tf.constant([0.13, -0.13, 0.64], shape=[1, 1, 3, 1])
z = tf.constant([1.1, 1.8, -2.6, -0.14, 1.0], shape=[1, 1, 5, 1])
tf.raw_ops.MaxPoolGrad(
    orig_input=z, orig_output=x, grad=y, ksize=[1, 0, 0, 1], strides=[1, 1, 2, 1], padding="SAME"
)
