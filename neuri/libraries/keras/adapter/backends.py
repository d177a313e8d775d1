"""The libraries that Keras runs on. A process imports Keras once, and so has one of them."""

import importlib
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from neuri import gpu
from neuri.errors import UserError
from neuri.libraries.tf.adapter.startup import ONE_THREAD, ONEDNN, QUIET, onednn_statement
from neuri.process.installed import package_files, package_folder

VOTERS = ("torch", "tensorflow", "jax")  # The cheapest to run first.
SAVED_SUFFIXES = (".keras", ".h5", ".hdf5")

# For each backend, the package and the shared objects in it that do the arithmetic.
_NATIVE = {
    "torch": ("torch", "lib/libtorch_cpu.so"),
    "tensorflow": ("tensorflow", "libtensorflow_cc.so.2", "libtensorflow_framework.so.2"),
    "jax": ("jaxlib", "libjax_common.so"),
    "numpy": ("numpy", "_core/_multiarray_umath.*.so", "linalg/_umath_linalg.*.so"),
}
# Without this setting, every backend but TensorFlow narrows float64 to float32.
SEMANTICS = {"KERAS_X64_MODE": "explicit_x64"}
_QUIET_AND_SERIAL = ONE_THREAD | QUIET | {"XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false"}


def installed() -> list[str]:
    return [name for name in VOTERS if package_folder(name)]


def chosen() -> str:
    """The backend of `keras.eager`."""
    name = os.environ.get("KERAS_BACKEND") or next(iter(installed()), None)
    if name is None:
        raise UserError("Keras needs a backend. Install one with: pip install torch")
    if name not in _NATIVE:
        raise UserError(f"KERAS_BACKEND is {name!r}. The choices are {', '.join(_NATIVE)}.")
    # Keras's NumPy backend borrows its convolutions and pools from JAX.
    needed = "jax" if name == "numpy" else name
    if not package_folder(needed):
        raise UserError(f"KERAS_BACKEND is {name}. Install what it needs: pip install {needed}")
    return name


def native_files(name: str) -> list[Path]:
    return package_files(*_NATIVE[name])


def environment(name: str) -> dict[str, str]:
    """What a process must have set before it imports Keras."""
    return {"KERAS_BACKEND": name, ONEDNN: os.getenv(ONEDNN, "0"), **SEMANTICS, **_QUIET_AND_SERIAL}


def script_settings(backend: str, main: Sequence[str]) -> list[str]:
    """Statements that select the expression `backend`, and oneDNN if TensorFlow takes part.

    Left to its default, oneDNN would show the fault on some processors and not on others.
    """
    settings = [f'os.environ["KERAS_BACKEND"] = {backend}']
    if any('"tensorflow"' in each for each in (backend, *main)):
        settings.append(onednn_statement())
    return settings


def import_keras(name: str, gpus: gpu.Gpus | None = None) -> Any:
    """Keras on this backend and one CPU thread, whatever the user's `keras.json` says."""
    os.environ.update(environment(name))
    gpu.prepare_server(gpus)
    # Keras imports JAX and TensorFlow wherever it finds them, for seconds and hundreds of MB.
    needed = "jax" if name == "numpy" else name
    hidden = [each for each in ("jax", "tensorflow") if each != needed and each not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        keras = importlib.import_module("keras")
        # Keras caches whether TensorFlow is there, so make it ask while that is hidden.
        _ = importlib.import_module("keras.src.utils.module_utils").tensorflow.available
    finally:
        for each in hidden:
            del sys.modules[each]
    if keras.backend.backend() != name:
        raise RuntimeError(f"this process already has Keras on {keras.backend.backend()}")
    keras.config.set_floatx("float32")
    keras.config.set_epsilon(1e-7)
    keras.config.set_image_data_format("channels_last")
    keras.config.disable_traceback_filtering()
    warnings.simplefilter("ignore")
    return keras
