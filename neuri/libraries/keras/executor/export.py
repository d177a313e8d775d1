"""Exports a model. Reproducers carry this text, so it may use only what they import."""

import tempfile
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import onnx


def to_onnx(model: Any, inputs: Sequence[Any], any_batch: bool) -> tuple[bytes, list[Any]]:
    """The exported model, and those of the inputs that it has kept."""
    for layer in model._flatten_layers():
        if getattr(layer, "stateful", False):
            layer.reset_state()  # Calls have advanced it, but the reference run starts afresh.
    arrays = {f"input_{i}": np.array(keras.ops.convert_to_numpy(x)) for i, x in enumerate(inputs)}
    specs = []
    for name, x in arrays.items():
        shape = (None, *x.shape[1:]) if any_batch and x.ndim else x.shape
        specs.append(keras.InputSpec(x.dtype.name, shape, name=name))
    with tempfile.TemporaryDirectory() as folder:
        model.export(f"{folder}/model.onnx", "onnx", input_signature=[specs], verbose=False)
        exported = onnx.load(f"{folder}/model.onnx")
    names = [each.name.partition(":")[0] for each in exported.graph.input]
    return exported.SerializeToString(), [arrays[name] for name in names if name in arrays]
