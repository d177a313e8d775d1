# [torch, forward] AveragePooling3D: RuntimeError: input image (T: 1 H: 1 W: 2) smaller than kernel
# size (kT: 1 kH: 3 kW: 2)
import os

os.environ["KERAS_BACKEND"] = "torch"
import keras
import numpy as np

x = keras.Input(batch_shape=(1, 1, 1, 2, 1))
a = keras.layers.AveragePooling3D(pool_size=(1, 3, 2), strides=(2, 1, 2), padding="same")(x)
model = keras.Model(x, a)
data = np.array([[[[[0.13], [-0.13]]]]], "float32")

# It runs on tensorflow and on jax.
result = model(data)
