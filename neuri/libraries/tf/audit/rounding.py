"""Runs a model in float64, or with rounding-sized noise."""

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
from ml_dtypes import finfo

from neuri.libraries.common.jitter import Jitter
from neuri.libraries.tf.audit import kinds
from neuri.libraries.tf.audit.intercept import Op, doubles, is_inexact, is_numeric, tensor_like
from neuri.stages.observation import Array

# These ops' results depend on the dtype's bits, so they have no more precise form.
_BOUND_TO_DTYPE = kinds.names("Bitcast NextAfter")
# On small whole numbers they round nothing, in any order. Generated code branches on their results.
_EXACT_ON_WHOLE = kinds.names("Add AddN Cumsum FloorDiv FloorMod Mul Sub Sum")
_SMALL = 2**12


class Precise:
    """Computes a wide twin of each tensor, while the model goes on with the dtypes it expects."""

    def __init__(self) -> None:
        self._twins: dict[int, tuple[Any, Any]] = {}  # The tensor is kept, and so is its id.

    def twin(self, tensor: Any) -> Any:
        return self._twins.get(id(tensor), (None, tensor))[1]

    def __call__(self, op: Op) -> list[Any]:
        outputs = op.run()
        if op.name not in _BOUND_TO_DTYPE and all(map(is_numeric, op.inputs)):
            # Many kernels have no float64, and 16 bits still gain from 32.
            twins = self._in(op, tf.float64, tf.complex128) or self._in(
                op, tf.float32, tf.complex64
            )
            for output, twin in zip(outputs, twins, strict=False):
                self._twins[id(output)] = output, _with_own_limits(twin, output)
        return outputs

    def _in(self, op: Op, real: Any, imaginary: Any) -> list[Any]:
        def widened(dtype: Any) -> Any:
            return real if dtype.is_floating else imaginary if dtype.is_complex else dtype

        inputs = [
            tensor_like(doubles(each), widened(each.dtype)) if is_inexact(each) else each
            for each in map(self.twin, op.inputs)
        ]
        try:
            return op.run(inputs, **op.retyped(widened))
        except tf.errors.OpError:
            return []


class Noise:
    """Puts noise on the operands and results of each inexact op."""

    def __init__(self, run: int) -> None:
        self._jitter = Jitter(run)

    def __call__(self, op: Op) -> list[Any]:
        if op.name in kinds.MOVES:
            return op.run()
        is_whole = op.name in _EXACT_ON_WHOLE and all(map(_is_small_and_whole, op.inputs))
        if is_whole and all(map(_is_small_and_whole, outputs := op.run())):
            return outputs
        if op.name == "FusedBatchNorm" and op["is_training"] and 0 not in op.inputs[0].shape:
            return _map_inexact(lambda output: self._result(op, output, True), self._normalised(op))
        is_complex = any(each.dtype.is_complex for each in op.inputs)
        exact = op.name == "Cast" or (op.name in kinds.EXACT and not is_complex)
        outputs = op.run(None if exact else _map_inexact(partial(self._operand, op), op.inputs))
        rounds = not exact
        if op.name == "Cast" and is_numeric(op.inputs[0]) and is_inexact(outputs[0]):
            # It has no error if the new dtype holds every value.
            rounds = bool((doubles(op.inputs[0]) != doubles(outputs[0])).any())
        return _map_inexact(lambda output: self._result(op, output, rounds), outputs)

    def _operand(self, op: Op, tensor: Any) -> Any:
        values, epsilon = doubles(tensor), float(_limits(tensor, op).eps)
        if op.name in kinds.DETERMINANTS and values.ndim > 1:
            # A factorisation mixes the elements of each column, so even a zero gets their error.
            largest = np.abs(values).max(-2, keepdims=True, initial=0)
            return self._jitter.cancelled(values, largest, epsilon)
        return self._jitter.scaled(values, epsilon)

    def _normalised(self, op: Op) -> list[Any]:
        """A batch norm whose variance has the error of `mean(x * x) - mean(x) ** 2`."""
        x, scale, *others = _map_inexact(partial(self._operand, op), op.inputs)
        channels = np.moveaxis(doubles(x), 1 if op["data_format"][1:2] in ("C", b"C") else -1, 0)
        rows = channels.reshape(len(channels), -1)
        exact, epsilon = rows.var(1), float(_limits(scale).eps)
        variance = np.maximum(self._jitter.cancelled(exact, rows.mean(1) ** 2, epsilon), 0)
        # The op takes no variance in training, but its scale can have the same effect.
        factor = np.sqrt((exact + op["epsilon"]) / (variance + op["epsilon"]))
        scaled = doubles(scale) * np.where(np.isfinite(factor), factor, 1)
        outputs = op.run([x, tensor_like(scaled, scale.dtype), *others])
        # The running variance, and the one that is kept for the gradient.
        for number, share in (2, op["exponential_avg_factor"]), (4, 1):
            moved = doubles(outputs[number]) + share * (variance - exact)
            outputs[number] = tensor_like(moved, outputs[number].dtype)
        return outputs

    def _result(self, op: Op, output: Any, rounds: bool) -> Any:
        values, limits = doubles(output), _limits(output, op)
        if rounds and values.size:
            elementwise = op.name in kinds.ELEMENTWISE
            size = max((each.shape.num_elements() for each in op.inputs), default=1)
            approximate = op.name not in kinds.ELEMENTARY and op.name not in kinds.EXACT
            values = self._jitter.rounded(values, limits, size, elementwise, approximate)
            if op.name in kinds.ON_A_GRID:
                values = self._jitter.cancelled(values, _grid_start(op), float(limits.eps))
        return self._jitter.flushed(values, float(_limits(output).tiny))


def _grid_start(op: Op) -> Array:
    """The grid is shifted to hold zero, so it never starts above that."""
    if len(op.inputs) > 1:
        return np.asarray(np.minimum(doubles(op.inputs[1]), 0))
    return np.asarray(min(op["min"], 0.0))


def _is_small_and_whole(tensor: Any) -> bool:
    if tensor.dtype not in (tf.float32, tf.float64):
        return bool(tensor.dtype.is_integer)
    values = doubles(tensor)
    return bool(((values == np.trunc(values)) & (np.abs(values) <= _SMALL)).all())


def _with_own_limits(twin: Any, output: Any) -> Any:
    """The maximum of nothing is the dtype's least value, and wider is not more precise there."""
    if not twin.dtype.is_floating or twin.shape != output.shape:
        return twin
    wide = doubles(twin)
    at_limit = np.abs(wide) == _limits(twin).max
    return tensor_like(np.where(at_limit, doubles(output), wide), twin.dtype)


def _map_inexact(change: Any, tensors: list[Any]) -> list[Any]:
    return [tensor_like(change(each), each.dtype) if is_inexact(each) else each for each in tensors]


def _limits(tensor: Any, op: Op | None = None) -> Any:
    """Those of its dtype, or of the one whose precision the op has."""
    limits = finfo(tensor.dtype.as_numpy_dtype)
    return finfo(np.float32) if op and op.name in kinds.ITERATIVE and limits.bits > 32 else limits
