# [tf.xla, forward] AdaptiveAveragePooling3D: ValueError: Negative dimension size caused by
# subtracting 2 from 1 for '{{node ...
import os

os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
import keras
import numpy as np

x = keras.Input(batch_shape=(1, 1, 1, 1, 1))
a = keras.layers.AdaptiveAveragePooling3D(output_size=(3, 1, 1))(x)
model = keras.Model(x, a)
data = np.array([[[[[0.13]]]]], "float32")

# It runs on tensorflow.
model.compile(jit_compile=True)
result = model.predict_on_batch(data)
