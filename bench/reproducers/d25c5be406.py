# [jax, forward] AdaptiveAveragePooling2D: wrong values
import json
import os
import subprocess
import sys

os.environ["KERAS_BACKEND"] = sys.argv[1] if sys.argv[1:] else "jax"
import keras
import numpy as np

x = keras.Input(batch_shape=(1, 3, 1, 1))
a = keras.layers.AdaptiveAveragePooling2D(output_size=(7, 1))(x)
model = keras.Model(x, a)
data = np.array([[[[0.13]], [[-0.13]], [[0.64]]]], "float32")

result = model.predict_on_batch(data)

actual = keras.ops.convert_to_numpy(result).tolist()
if sys.argv[1:]:
    print(json.dumps(actual))
else:
    expected = json.loads(subprocess.check_output([sys.executable, __file__, "torch"]))
    np.testing.assert_allclose(actual, expected, rtol=0.0001, atol=1e-05)
