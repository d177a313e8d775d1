# [onnx-exporter] SimpleRNN: Fail: axis must be in [-rank, rank-1]. Input rank was 0
import os
import tempfile

os.environ["KERAS_BACKEND"] = "torch"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import keras
import numpy as np
import onnxruntime

x = keras.Input(batch_shape=(1, 1, 1))
a = keras.layers.SimpleRNN(units=1, go_backwards=True, stateful=True)(x)
model = keras.Model(x, a)
data = np.array([[[0.13]]], "float32")

expected = model(data)
options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
with tempfile.TemporaryDirectory() as folder:
    model.export(f"{folder}/model.onnx", "onnx")
    session = onnxruntime.InferenceSession(f"{folder}/model.onnx", options)
outputs = session.run(None, {session.get_inputs()[0].name: data})
