"""Runs an exported model so that a fault shows first at the stage of whoever is to blame."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from neuri.runtimes.onnx import OPTIMIZED_RUNTIME, RUNTIME, errors
from neuri.runtimes.onnx.session import run_onnx
from neuri.stages.observation import Array, Failure

Outputs: TypeAlias = list[Array]


def run(model: bytes, inputs: Sequence[Array], expected: Outputs, stage: str) -> Outputs | Failure:
    """`expected` is what the library itself computes."""
    if stage == RUNTIME:
        return _in_runtime(model, inputs, optimize=False)
    if stage == OPTIMIZED_RUNTIME:
        return _off_and_on(model, inputs, expected)
    return _at_its_best(model, inputs, expected)


def unless_broken_before(
    result: Outputs | Failure, plain: bytes, inputs: Sequence[Array], expected: Outputs
) -> Outputs | Failure:
    """The result of an optimised model, or of the `plain` one if both are broken.

    An optimiser turns one kind of breakage into another, which would look like a fault of its own.
    """
    if isinstance(result, Failure) and result.unsupported:
        return result
    if not isinstance(result, Failure) and _agree(result, expected):
        return result
    before = _at_its_best(plain, inputs, expected)
    if isinstance(before, Failure):
        return before if isinstance(result, Failure) or not before.unsupported else result
    return result if _same_types(before, expected) else before


def _in_runtime(model: bytes, inputs: Sequence[Array], optimize: bool) -> Outputs | Failure:
    try:
        return _arrays(run_onnx(model, inputs, optimize))
    except Exception as error:
        if not errors.is_runtime_error(error):
            raise
        return errors.failure(error)


def _off_and_on(model: bytes, inputs: Sequence[Array], expected: Outputs) -> Outputs | Failure:
    """The worse of the two. A session costs a hundredth of an export, so both are always run."""
    off = _in_runtime(model, inputs, optimize=False)
    on = _in_runtime(model, inputs, optimize=True)
    if isinstance(off, Failure):
        return on if off.unsupported else off
    if isinstance(on, Failure):
        return replace(on, unsupported=False)  # The optimiser made what the runtime cannot run.
    return _choose(on, off, expected, nearer=False)


def _at_its_best(model: bytes, inputs: Sequence[Array], expected: Outputs) -> Outputs | Failure:
    """Wrong only where ONNX's reference evaluator and the runtime both are.

    The evaluator has faults of its own, so it can clear the exporter but not accuse it.
    """
    reference = _in_reference(model, inputs)
    if reference is not None and _agree(reference, expected):
        return reference  # Without a run that may crash, which would be the runtime's fault.
    actual = _in_runtime(model, inputs, optimize=False)
    if reference is None or isinstance(actual, Failure):
        return actual
    return _choose(actual, reference, expected, nearer=True)


def _in_reference(model: bytes, inputs: Sequence[Array]) -> Outputs | None:
    """None if the checker refuses the model, or the evaluator cannot run it."""
    proto = onnx.load_model_from_string(model)
    weights = {each.name for each in proto.graph.initializer}
    names = [each.name for each in proto.graph.input if each.name not in weights]
    feeds = {name: array.copy() for name, array in zip(names, inputs, strict=True)}
    try:
        onnx.checker.check_model(proto, full_check=True)
        with np.errstate(all="ignore"):
            return _arrays(ReferenceEvaluator(proto).run(None, feeds))
    except Exception:  # It is plain NumPy, and raises whatever that does.
        return None


def _arrays(results: Sequence[object]) -> Outputs:
    """A sequence counts as its tensors, as a library's own list does."""
    groups = (each if isinstance(each, list) else [each] for each in results)
    return [np.asarray(each) for group in groups for each in group]


def _same_type(first: Array, second: Array) -> bool:
    return (first.dtype, first.shape) == (second.dtype, second.shape)


def _same_types(outputs: Outputs, expected: Outputs) -> bool:
    return len(outputs) == len(expected) and all(map(_same_type, outputs, expected))


def _agree(outputs: Outputs, expected: Outputs) -> bool:
    return _same_types(outputs, expected) and all(
        np.all(_error(ours, theirs) <= _rounding(theirs))
        for ours, theirs in zip(outputs, expected, strict=True)
    )


def _rounding(expected: Array) -> Array | float:
    if expected.dtype.kind != "f":
        return 0.0
    size = np.nan_to_num(np.abs(expected.astype(np.float64)), posinf=0.0)
    return np.asarray(np.finfo(expected.dtype).resolution * (1 + size))


def _error(actual: Array, expected: Array) -> Array:
    if expected.dtype.kind != "f":
        return np.asarray(actual != expected, np.float64)
    with np.errstate(all="ignore"):
        gap = np.nan_to_num(np.abs(actual.astype(np.float64) - expected), nan=np.inf)
    return np.where((actual == expected) | (np.isnan(actual) & np.isnan(expected)), 0.0, gap)


def _choose(first: Outputs, second: Outputs, expected: Outputs, nearer: bool) -> Outputs:
    """Element by element, the one that is nearer to what is expected, or further from it."""
    if not len(first) == len(second) == len(expected):
        return first
    chosen = []
    for one, other, right in zip(first, second, expected, strict=True):
        if _same_type(one, right) and _same_type(other, right):
            errors = _error(one, right), _error(other, right)
            swap = errors[1] < errors[0] if nearer else errors[1] > errors[0]
            chosen.append(np.where(swap, other, one))
        else:
            chosen.append(one if _same_type(one, right) == nearer else other)
    return chosen
