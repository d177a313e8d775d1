# [jax or torch, backward] SpectralNormalization: wrong gradient
import json
import os
import subprocess
import sys

os.environ["KERAS_BACKEND"] = sys.argv[1] if sys.argv[1:] else "torch"
import keras
import numpy as np

x = keras.Input(batch_shape=(1, 1, 1, 1))
a = keras.layers.SpectralNormalization(
    keras.layers.DepthwiseConv2D(
        kernel_size=(1, 1), strides=(2, 3), depth_multiplier=1, dilation_rate=(1, 1)
    )
)(x)
model = keras.Model(x, a)
for seed, w in enumerate(model.weights):
    bound = (3 / max(np.prod(w.shape[:-1]), 3)) ** 0.5
    is_scale = w.name.endswith(("gamma", "scale", "variance", "stddev"))
    low, high = (0.5, 1.5) if is_scale else (-bound, bound)
    w.assign(np.random.default_rng(seed).uniform(low, high, w.shape))
data = np.array([[[[1.1]]]], "float32")

labels = np.random.default_rng(1).uniform(-1, 1, (1, 1, 1, 1)).astype("float32")
model.compile(keras.optimizers.SGD(1.0), keras.losses.MeanSquaredError())
model.train_on_batch(data, labels)
result = model.weights[0].value

actual = keras.ops.convert_to_numpy(result).tolist()
if sys.argv[1:]:
    print(json.dumps(actual))
else:
    expected = json.loads(subprocess.check_output([sys.executable, __file__, "jax"]))
    np.testing.assert_allclose(actual, expected, rtol=0.0001, atol=1e-05)
