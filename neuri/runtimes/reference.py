"""ONNX's reference evaluator, and how near a model's outputs are to those of its library."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from neuri.runtimes.runtime import Outputs, arrays_of
from neuri.stages.observation import Array

_RANDOM = re.compile(r"Random.*|Bernoulli|Multinomial|Dropout")


def evaluate(model: bytes, inputs: Sequence[Array]) -> Outputs | None:
    """None if the checker refuses the model, or the evaluator cannot run it."""
    proto = onnx.load_model_from_string(model)
    weights = {each.name for each in proto.graph.initializer}
    names = [each.name for each in proto.graph.input if each.name not in weights]
    feeds = {name: array.copy() for name, array in zip(names, inputs, strict=True)}
    try:
        onnx.checker.check_model(proto, full_check=True)
        with np.errstate(all="ignore"):
            return arrays_of(ReferenceEvaluator(proto).run(None, feeds))
    except Exception:  # It is plain NumPy, and raises whatever that does.
        return None


def _same_type(first: Array, second: Array) -> bool:
    return (first.dtype, first.shape) == (second.dtype, second.shape)


def same_types(outputs: Outputs, expected: Outputs) -> bool:
    return len(outputs) == len(expected) and all(map(_same_type, outputs, expected))


def agree(outputs: Outputs, expected: Outputs) -> bool:
    """Whether they differ by rounding at most."""
    return same_types(outputs, expected) and all(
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


def draws(model: bytes) -> bool:
    """Whether it draws random numbers. Elements of two such runs contradict each other."""
    proto = onnx.load_model_from_string(model)
    return any(_draws(each.node) for each in (proto.graph, *proto.functions))


def _draws(nodes: Iterable[onnx.NodeProto]) -> bool:
    return any(
        _RANDOM.fullmatch(node.op_type) or any(_draws(each.g.node) for each in node.attribute)
        for node in nodes
    )


def choose(first: Outputs, second: Outputs, expected: Outputs, nearer: bool) -> Outputs:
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
