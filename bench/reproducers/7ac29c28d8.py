# [jax, forward] ConvLSTM1D: ValueError: Incompatible shapes for broadcasting: shapes=[(3, 1), (3,
# 2, 2), (3, 2, 2)]
import os

os.environ["KERAS_BACKEND"] = "jax"
import keras
import numpy as np

x = keras.Input(batch_shape=(3, 1, 2, 1))
a = keras.layers.Masking()(x)
b = keras.layers.ConvLSTM1D(filters=2, kernel_size=(1,))(a)
model = keras.Model(x, b)
data = np.array([[[[0.13], [-0.13]]], [[[0.64], [0.1]]], [[[-0.54], [0.36]]]], "float32")

# It runs on torch and on tensorflow.
result = model.predict_on_batch(data)
