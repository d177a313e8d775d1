# [jax, forward] MultiHeadAttention: TypeError: cannot reshape array of shape (1, 1, 2, 1, 4) (size
# 8) into shape (1, 1, 2, 3) (size 6)
import os

os.environ["KERAS_BACKEND"] = "jax"
import keras
import numpy as np

x = keras.Input(batch_shape=(1, 1, 1))
y = keras.Input(batch_shape=(1, 1, 1))
a = keras.layers.MultiHeadAttention(num_heads=2, key_dim=3, value_dim=4)(x, y)
model = keras.Model([x, y], a)
data = [np.array([[[0.13]]], "float32"), np.array([[[-1.4]]], "float32")]

# It runs on torch and on tensorflow.
result = model.predict_on_batch(data)
