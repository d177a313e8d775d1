# [tensorflow, backward] AveragePooling3D: wrong gradient
import json
import os
import subprocess
import sys

os.environ["KERAS_BACKEND"] = sys.argv[1] if sys.argv[1:] else "tensorflow"
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
import keras
import numpy as np

x = keras.Input(batch_shape=(1, 1, 1, 5, 1))
a = keras.layers.AveragePooling3D(pool_size=(2, 3, 6), strides=(1, 1, 2), padding="same")(x)
model = keras.Model(x, a)
data = np.array([[[[[-1.4], [-0.94], [0.39], [-0.52], [0.53]]]]], "float32")

labels = np.random.default_rng(1).uniform(-1, 1, (1, 1, 1, 3, 1)).astype("float32")
loss = lambda data: keras.losses.MeanSquaredError()(labels, model(data, training=True))
if keras.backend.backend() == "tensorflow":
    import tensorflow as tf

    data = tf.Variable(data)
    with tf.GradientTape() as tape:
        value = loss(data)
    result = tape.gradient(value, data)
else:
    data = keras.ops.convert_to_tensor(data).requires_grad_()
    loss(data).backward()
    result = data.grad

actual = keras.ops.convert_to_numpy(result).tolist()
if sys.argv[1:]:
    print(json.dumps(actual))
else:
    expected = json.loads(subprocess.check_output([sys.executable, __file__, "torch"]))
    np.testing.assert_allclose(actual, expected, rtol=0.0001, atol=1e-05)
