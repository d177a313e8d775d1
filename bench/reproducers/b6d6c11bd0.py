# [jax, backward] Conv1D: TypeError: pad operand and padding_value must be same dtype: got float64
# and float32.
import os

os.environ["KERAS_BACKEND"] = "jax"
os.environ["KERAS_X64_MODE"] = "explicit_x64"
import keras
import numpy as np

x = keras.Input(batch_shape=(1, 1, 1), dtype="float64")
a = keras.layers.Conv1D(filters=1, kernel_size=(1,), padding="causal", dtype="float64")(x)
model = keras.Model(x, a)
data = np.array([[[-1.7]]], "float64")

# It runs on torch and on tensorflow.
labels = np.random.default_rng(1).uniform(-1, 1, (1, 1, 1)).astype("float32")
loss = lambda data: keras.losses.MeanSquaredError()(labels, model(data, training=True))
import jax

result = jax.grad(loss)(data)
