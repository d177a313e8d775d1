# [onnxruntime-optimized, dynamic] ReLU: Fail: Unexpected data type for Clip 'min' input of 11;
# needs float64 and max_value=2.0
import os
import tempfile

os.environ["KERAS_BACKEND"] = "torch"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["KERAS_X64_MODE"] = "explicit_x64"
import keras
import numpy as np
import onnxruntime

x = keras.Input(batch_shape=(None, 3), dtype="float64")
a = keras.layers.ReLU(max_value=2.0, dtype="float64")(x)
model = keras.Model(x, a)
data = np.array([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], "float64")

expected = model(data)
options = onnxruntime.SessionOptions()
with tempfile.TemporaryDirectory() as folder:
    model.export(f"{folder}/model.onnx", "onnx")
    session = onnxruntime.InferenceSession(f"{folder}/model.onnx", options)
outputs = session.run(None, {session.get_inputs()[0].name: data})
