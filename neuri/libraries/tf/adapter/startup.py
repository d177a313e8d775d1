"""Imports TensorFlow so that the process can still fork."""

import contextlib
import importlib
import logging
import os
import warnings
from types import ModuleType
from typing import Any

from neuri import gpu

# Read when TensorFlow and numpy load. OpenBLAS starts its threads right then.
ONE_THREAD = dict.fromkeys(
    (
        *("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"),
        *("TF_NUM_INTEROP_THREADS", "TF_NUM_INTRAOP_THREADS"),
    ),
    "1",
)
# Level 3 leaves only the message of a failed CHECK.
QUIET = {"TF_CPP_MIN_LOG_LEVEL": "3"}
# We turn oneDNN off, since its default depends on the CPU. Set this to 1 to test its kernels.
ONEDNN = "TF_ENABLE_ONEDNN_OPTS"
# How many threads a kernel may use. Only the peer of the relation `threads` has more than one.
THREADS = "NEURI_TF_THREADS"


def onednn_statement() -> str:
    """Gives a script the setting that we run with."""
    return f'os.environ["{ONEDNN}"] = "{os.getenv(ONEDNN, "0")}"'


def import_tensorflow(gpus: gpu.Gpus | None = None) -> ModuleType:
    """Starts no thread. Making the first tensor starts some, so only a worker may do that."""
    os.environ.update(ONE_THREAD | QUIET, KERAS_BACKEND="tensorflow")
    gpu.prepare_server(gpus)
    os.environ.setdefault(ONEDNN, "0")
    warnings.simplefilter("ignore")
    tensorflow = importlib.import_module("tensorflow")
    with contextlib.suppress(RuntimeError):  # Too late, if this process has run an op.
        tensorflow.config.threading.set_intra_op_parallelism_threads(int(os.getenv(THREADS, "1")))
        tensorflow.config.threading.set_inter_op_parallelism_threads(1)
    if gpus is None and os.environ[ONEDNN] != "1":  # oneDNN's rewrites act on those functions.
        _call_kernels_directly()
    for name in ("tensorflow", "absl"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    return tensorflow


def _call_kernels_directly() -> None:
    """Eager mode wraps each new kind of call in a function, to place it among several devices.

    That costs a millisecond, which is most of a generated graph's time, and runs the same kernel.
    """
    bindings: Any = importlib.import_module("tensorflow.python.pywrap_tfe")
    if hasattr(bindings, "TFE_ContextOptionsSetRunEagerOpAsFunction"):
        bindings.TFE_ContextOptionsSetRunEagerOpAsFunction = lambda options, enabled: None
