# [torch, forward] RMSNormalization: wrong values
import json
import os
import subprocess
import sys

os.environ["KERAS_BACKEND"] = sys.argv[1] if sys.argv[1:] else "torch"
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
import keras
import numpy as np

x = keras.Input(batch_shape=(1, 2, 2))
a = keras.layers.RMSNormalization(axis=1)(x)
model = keras.Model(x, a)
for seed, w in enumerate(model.weights):
    bound = (3 / max(np.prod(w.shape[:-1]), 3)) ** 0.5
    is_scale = w.name.endswith(("gamma", "scale", "variance", "stddev"))
    low, high = (0.5, 1.5) if is_scale else (-bound, bound)
    w.assign(np.random.default_rng(seed).uniform(low, high, w.shape))
data = np.array([[[0.13, -0.13], [0.64, 0.1]]], "float32")

result = model(data)

actual = keras.ops.convert_to_numpy(result).tolist()
if sys.argv[1:]:
    print(json.dumps(actual))
else:
    expected = json.loads(subprocess.check_output([sys.executable, __file__, "tensorflow"]))
    np.testing.assert_allclose(actual, expected, rtol=0.0001, atol=1e-05)
