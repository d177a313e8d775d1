# [jax, forward] SimpleRNN: wrong values
import json
import os
import subprocess
import sys

os.environ["KERAS_BACKEND"] = sys.argv[1] if sys.argv[1:] else "jax"
import keras
import numpy as np

x = keras.Input(batch_shape=(1, 1, 1))
a = keras.layers.SimpleRNN(units=1, stateful=True)(x)
model = keras.Model(x, a)
for seed, w in enumerate(model.weights):
    bound = (3 / max(np.prod(w.shape[:-1]), 3)) ** 0.5
    w.assign(np.random.default_rng(seed).uniform(-bound, bound, w.shape))
data = np.array([[[0.13]]], "float32")

for _ in range(2):
    result = model.predict_on_batch(data)

actual = keras.ops.convert_to_numpy(result).tolist()
if sys.argv[1:]:
    print(json.dumps(actual))
else:
    expected = json.loads(subprocess.check_output([sys.executable, __file__, "torch"]))
    np.testing.assert_allclose(actual, expected, rtol=0.0001, atol=1e-05)
