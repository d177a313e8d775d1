"""OpenVINO, which reads an ONNX model and runs it on the CPU."""

# mypy: disable-error-code="assignment"

import ctypes
import re
import sys
from collections.abc import Sequence
from typing import Any

from neuri.graph.outcome import Outcome
from neuri.process.installed import package_files
from neuri.runtimes import ort
from neuri.runtimes.runtime import Outputs, Runtime
from neuri.stages.errors import COMMON_LIMITS, LIMIT_WORDS, ErrorTable
from neuri.stages.observation import Array, Failure

ERRORS = ErrorTable(
    (Outcome.UNSUPPORTED, r"No conversion rule found for operations"),
    # An operator checks its input against the dtypes, or the ranks, that it has kernels for.
    (Outcome.UNSUPPORTED, r"Check '[^']*(== (ov::)?element::\w+ \|\||is_rank_compatible_any_of)"),
    # It states the least that it takes of a count or a rank, where ONNX Runtime takes 0 too.
    (Outcome.UNSUPPORTED, r"must be (greater|positive|at least)|(size|count) is zero"),
    COMMON_LIMITS,
    LIMIT_WORDS,
)

_NATIVE = (
    "libs/libopenvino.so*",
    "libs/libopenvino_onnx_frontend.so*",
    "libs/libopenvino_*_cpu_plugin.so",
)
# Each layer that passes an error on adds its own source line, and the last is the one that raised.
_SOURCE = re.compile(r"(?:Exception from|Check '.*?' failed at) \S*?(\w+\.[ch]pp):\d+:")
# These name the graph's nodes and shapes, which differ between two cases of one fault.
_DECORATION = re.compile(
    r"While validating node '.*?' with friendly_name '.*?':|Shape inference input shapes \{.*?\}|"
    r" with name:? '.*?'|FrontEnd API failed with \w+:|Summary: -- Conversion is failed for.*"
)
_MESSAGE_LENGTH = 400


def import_openvino() -> Any:
    import sys

    # If OpenVINO can import this package, it sends usage data and writes an id to ~/intel.
    sys.modules["openvino_telemetry"] = None
    import openvino

    return openvino


def run_openvino(model: bytes, inputs: Sequence[Any]) -> list[Any]:
    core = import_openvino().Core()
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",  # Some CPUs would get bfloat16 or float16.
        "INFERENCE_NUM_THREADS": 1,
        "ENABLE_CPU_PINNING": False,
    }
    request = core.compile_model(core.read_model(model), "CPU", settings).create_infer_request()
    request.infer(dict(enumerate(inputs)))
    return [tensor.data.copy() for tensor in request.output_tensors]


class _OpenVino(Runtime):
    def load(self) -> None:
        """OpenVINO loads its plugins late and unloads them again, where coverage needs them now."""
        if "openvino" not in sys.modules:
            for path in package_files("openvino", *_NATIVE):
                ctypes.CDLL(str(path))
        import_openvino()
        super().load()

    def run(self, model: bytes, inputs: Sequence[Array], expected: Outputs) -> Outputs | Failure:
        from neuri.runtimes import reference

        if not all(map(_fits_32_bits, [*inputs, *expected])):
            return Failure("OpenVINO computes in 32 bits at most", unsupported=True)
        result = super().run(model, inputs, expected)
        if result.unsupported if isinstance(result, Failure) else reference.agree(result, expected):
            return result
        # If nothing else can run the model, the fault may as well be the exporter's.
        witness = ort.OPTIMIZER.run(model, inputs, expected)
        return witness if isinstance(witness, Failure) else result

    def failure(self, error: Exception) -> Failure:
        kind, text = type(error).__name__, " ".join(str(error).split())
        *before, cause = _SOURCE.split(text)
        cause = _DECORATION.sub("", cause).strip()[:_MESSAGE_LENGTH]
        failure = Failure(f"{kind}: {cause}", " ".join([self.name, *before[-1:]]))
        return self.errors.classified(failure, f"{kind}: {text}")


def _fits_32_bits(array: Array) -> bool:
    """The CPU plugin takes float64 and int64, but computes them as float32 and int32."""
    if array.dtype.kind in "iu":
        return bool((array == array.astype("int32")).all())
    return bool(array.dtype.itemsize <= 4)


RUNTIME = _OpenVino(
    "openvino",
    run_openvino,
    ("openvino", *ort.PACKAGES),
    "pip install openvino onnx onnxruntime onnxscript "
    "(or, in a checkout, pip install '.[openvino]')",
    _NATIVE,
    ERRORS,
)
