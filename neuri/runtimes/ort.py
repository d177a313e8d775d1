"""ONNX Runtime, and the stages that it helps to tell apart.

A fault is blamed on the first stage that shows it, so each is named for whoever has to mend it:

- `onnx-exporter`, `onnx-optimizer`: the model is wrong whatever runs it. That is before, and after,
  the exporter optimises it.
- `onnxruntime`, `onnxruntime-optimized`: it is wrong in ONNX Runtime only. That is with the
  runtime's own optimisations off, and on.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from neuri.runtimes import ort_errors
from neuri.runtimes.runtime import Outputs, Runtime
from neuri.stages.observation import Array, Failure

PACKAGES = ("onnxruntime", "onnx", "onnxscript")
INSTALL_COMMAND = (
    "pip install onnx onnxruntime onnxscript (or, in a checkout, pip install '.[onnx]')"
)
# The Python module holds all of the runtime, and does not load the library beside it.
_NATIVE = ("capi/onnxruntime_pybind11_state*.so",)


def run_onnx(model: bytes, inputs: Sequence[Any], optimize: bool) -> list[Any]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]
    return list(session.run(None, dict(zip(names, inputs, strict=True))))


class _OnnxRuntime(Runtime):
    def failure(self, error: Exception) -> Failure:
        if not ort_errors.is_runtime_error(error):
            raise error
        return ort_errors.failure(error)


class _AtItsBest(_OnnxRuntime):
    """Wrong only where ONNX's reference evaluator and the runtime both are.

    The evaluator has faults of its own, so it can clear the exporter but not accuse it.
    """

    def run(self, model: bytes, inputs: Sequence[Array], expected: Outputs) -> Outputs | Failure:
        from neuri.runtimes import reference

        evaluated = reference.evaluate(model, inputs)
        if evaluated is not None and reference.agree(evaluated, expected):
            return evaluated  # Without a run that may crash, which would be the runtime's fault.
        actual = super().run(model, inputs, expected)
        if evaluated is None or isinstance(actual, Failure) or reference.draws(model):
            return actual
        return reference.choose(actual, evaluated, expected, nearer=True)


class _OffAndOn(_OnnxRuntime):
    """The worse of the two. A session costs a hundredth of an export, so both are always run."""

    def run(self, model: bytes, inputs: Sequence[Array], expected: Outputs) -> Outputs | Failure:
        from neuri.runtimes import reference

        off, on = RUNTIME.run(model, inputs, expected), super().run(model, inputs, expected)
        if isinstance(off, Failure):
            return on if off.unsupported else off
        if isinstance(on, Failure):
            return replace(on, unsupported=False)  # The optimiser made what the runtime cannot run.
        return on if reference.draws(model) else reference.choose(on, off, expected, nearer=False)


def _named(kind: type[Runtime], name: str, optimize: bool, native: tuple[str, ...] = ()) -> Runtime:
    return kind(name, run_onnx, PACKAGES, INSTALL_COMMAND, native, keywords={"optimize": optimize})


EXPORTER = _named(_AtItsBest, "onnx-exporter", optimize=False)
OPTIMIZER = _named(_AtItsBest, "onnx-optimizer", optimize=False)
RUNTIME = _named(_OnnxRuntime, "onnxruntime", optimize=False, native=_NATIVE)
OPTIMIZED_RUNTIME = _named(_OffAndOn, "onnxruntime-optimized", optimize=True, native=_NATIVE)


def unless_broken_before(
    result: Outputs | Failure, plain: bytes, inputs: Sequence[Array], expected: Outputs
) -> Outputs | Failure:
    """The result of an optimised model, or of the `plain` one if both are broken.

    An optimiser turns one kind of breakage into another, which would look like a fault of its own.
    """
    from neuri.runtimes import reference

    if isinstance(result, Failure) and result.unsupported:
        return result
    if not isinstance(result, Failure) and reference.agree(result, expected):
        return result
    before = EXPORTER.run(plain, inputs, expected)
    if isinstance(before, Failure):
        return before if isinstance(result, Failure) or not before.unsupported else result
    return result if reference.same_types(before, expected) else before
