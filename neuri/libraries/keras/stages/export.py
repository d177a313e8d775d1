"""The target `keras.onnx`. Importing this imports neither Keras nor ONNX."""

import os

from neuri.libraries.keras.adapter import backends
from neuri.process.installed import package_folder
from neuri.runtimes import onnx

NAME = "keras.onnx"
# What Keras hands a model to, on each backend.
_EXPORTERS = {"torch": "onnxscript", "tensorflow": "tf2onnx", "jax": "jax2onnx"}


def missing() -> str | None:
    """The command that installs what the target lacks, if it lacks anything."""
    if not onnx.installed():
        return onnx.INSTALL_COMMAND
    backend = os.environ.get("KERAS_BACKEND") or next(iter(backends.installed()), "")
    if backend not in _EXPORTERS:
        return "pip install torch, and leave KERAS_BACKEND unset"
    exporter = _EXPORTERS[backend]
    return None if package_folder(exporter) else f"pip install {exporter}"
