"""What the ONNX targets of all libraries share. Importing this imports nothing of ONNX.

A library exports a model, and `stages.run` takes it from there. A fault is blamed on the first
stage that shows it, so the stages are named for whoever has to mend it.
"""

import importlib
import os
from functools import cache
from pathlib import Path

from neuri.process.installed import package_files, package_folder

# The exported model is wrong whatever runs it: before, and after, the exporter optimises it.
EXPORTER, OPTIMIZER = "onnx-exporter", "onnx-optimizer"
# It is wrong in ONNX Runtime only: with its optimisations off, and with them on.
RUNTIME, OPTIMIZED_RUNTIME = "onnxruntime", "onnxruntime-optimized"
STAGES = (EXPORTER, OPTIMIZER, RUNTIME, OPTIMIZED_RUNTIME)

INSTALL_COMMAND = (
    "pip install onnx onnxruntime onnxscript (or, in a checkout, pip install '.[onnx]')"
)
PACKAGES = ("onnx", "onnxruntime", "onnxscript")
# The others cannot pass between NumPy and ONNX Runtime, which has few kernels for them anyway.
DTYPES = frozenset(
    {"bool", "float16", "float32", "float64"}
    | {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
)


@cache
def installed() -> bool:
    return all(map(package_folder, PACKAGES))


def native_files() -> list[Path]:
    """The Python module holds all of the runtime, and does not load the library beside it."""
    return package_files("onnxruntime", "capi/onnxruntime_pybind11_state*.so")


def python_folders() -> list[Path]:
    """The translations of PyTorch's operators, and the exporter's optimiser."""
    return package_files("onnxscript", "function_libs", "optimizer", "rewriter")


def load() -> None:
    """Imports ONNX Runtime, which then starts no thread and reports to nobody."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Its switch in Python comes after the first event.
    importlib.import_module("onnxruntime")
