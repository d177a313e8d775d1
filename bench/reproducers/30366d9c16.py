# [tensorflow, forward] Conv1DTranspose: InvalidArgumentError: Conv2DCustomBackpropInput: Size of
# out_backprop doesn't match computed: ...
import os

os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
import keras
import numpy as np

x = keras.Input(batch_shape=(1, 2, 1))
a = keras.layers.Conv1DTranspose(filters=2, kernel_size=(2,), padding="same", output_padding=(0,))(
    x
)
model = keras.Model(x, a)
data = np.array([[[-0.0068], [1.0]]], "float32")

# It runs on torch and on jax.
result = model(data)
