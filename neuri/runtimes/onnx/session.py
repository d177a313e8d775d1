"""Runs a model in ONNX Runtime. Reproducers carry the text of `run_onnx`."""

from collections.abc import Sequence
from typing import Any

from neuri.runtimes import onnx

onnx.load()

import onnxruntime  # noqa: E402


def run_onnx(model: bytes, inputs: Sequence[Any], optimize: bool) -> list[Any]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]
    return list(session.run(None, dict(zip(names, inputs, strict=True))))
