"""Consumers of an exported ONNX model. `runtime.py` says what one is, and `ort.py` is one."""
