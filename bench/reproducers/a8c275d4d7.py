# [tensorflow, forward] GRU: InvalidArgumentError: cannot compute Mul as input #1(zero-based) was
# expected to be a float tensor but is a ...
import os

os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
import keras
import numpy as np

x = keras.Input(batch_shape=(1, 1, 1), dtype="bfloat16")
a = keras.layers.GRU(
    units=1,
    kernel_regularizer="orthogonal_regularizer",
    recurrent_initializer="glorot_uniform",
    dtype="bfloat16",
)(x)
model = keras.Model(x, a)
data = np.array([[[0.35]]], "bfloat16")

# It runs on torch and on jax.
labels = np.random.default_rng(1).uniform(-1, 1, (1, 1)).astype("float32")
model.compile(keras.optimizers.SGD(1.0), keras.losses.MeanSquaredError(), run_eagerly=True)
model.train_on_batch(data, labels)
