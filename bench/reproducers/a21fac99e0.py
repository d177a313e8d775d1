# [tensorflow, update] Embedding: wrong values
import json
import os
import subprocess
import sys

os.environ["KERAS_BACKEND"] = sys.argv[1] if sys.argv[1:] else "tensorflow"
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ["KERAS_X64_MODE"] = "explicit_x64"
import keras
import numpy as np


def integers(shape, dtype, low, high, seed):
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)


x = keras.Input(batch_shape=(2, 2), dtype="int64")
a = keras.layers.Embedding(input_dim=5, output_dim=3)(x)
model = keras.Model(x, a)
for seed, w in enumerate(model.weights):
    bound = (3 / max(np.prod(w.shape[:-1]), 3)) ** 0.5
    w.assign(np.random.default_rng(seed).uniform(-bound, bound, w.shape))
data = integers((2, 2), "int64", 0, 5, seed=11)

labels = np.random.default_rng(1).uniform(-1, 1, (2, 2, 3)).astype("float32")
model.compile(keras.optimizers.Nadam(0.1), keras.losses.MeanSquaredError(), run_eagerly=True)
model.train_on_batch(data, labels)
result = model.weights[0].value

actual = keras.ops.convert_to_numpy(result).tolist()
if sys.argv[1:]:
    print(json.dumps(actual))
else:
    expected = json.loads(subprocess.check_output([sys.executable, __file__, "torch"]))
    np.testing.assert_allclose(actual, expected, rtol=0.0001, atol=1e-05)
