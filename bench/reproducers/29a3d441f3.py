# [xla] ConjugateTranspose: InvalidArgumentError: Expected element type in shape to be floating or
# complex for real operation; got S64. ...
import os

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
import tensorflow as tf


def model(x):
    return tf.raw_ops.ConjugateTranspose(x=x, perm=[0])


x = tf.constant([2], tf.int64)
model(x)  # This works.
tf.function(model, jit_compile=True)(x)
