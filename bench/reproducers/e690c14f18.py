# [jax, forward] ConvLSTM1D: TypeError: lax.nextafter requires arguments to have the same dtypes,
# got float64, float32. (Tip: ...
import os

os.environ["KERAS_BACKEND"] = "jax"
os.environ["KERAS_X64_MODE"] = "explicit_x64"
import keras
import numpy as np

x = keras.Input(batch_shape=(1, 1, 2, 1), dtype="float64")
a = keras.layers.ConvLSTM1D(
    filters=2,
    kernel_size=(2,),
    recurrent_initializer="zeros",
    bias_initializer="lecun_normal",
    dtype="float64",
)(x)
model = keras.Model(x, a)
data = np.array([[[[1.8], [-3.1]]]], "float64")

# It runs on torch and on tensorflow.
result = model.predict_on_batch(data)
