"""Runs a model as another correct implementation might.

A stable algorithm gives nearly the right result for nearly the right operands, so each inexact
operator gets noise on both. Noise on the operands is what shows cancellation and ill conditioning.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

from neuri.targets.observation import Array
from neuri.targets.torch.compile import arrays
from neuri.targets.torch.compile.aten import ELEMENTARY, Call, our_code

# In units of a dtype's epsilon: rounding the result, and the error of computing it. 16-bit floats
# are computed in float32, so for them the first is what counts.
_STORAGE_ERROR = 1.5
_COMPUTING_ERROR = 8.0


class Noise(TorchDispatchMode):
    """Runs 0 and 1 push every value up, and down. Later pairs are random, and mirror images."""

    def __init__(self, run: int) -> None:
        super().__init__()
        self._random = np.random.default_rng(run // 2)
        self._direction = -1.0 if run % 2 else 1.0
        self._one_way = run < 2

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        with our_code(), np.errstate(all="ignore"):
            call = Call(operator, args, kwargs)
            if not call.moves:
                args, kwargs = tree_map(lambda each: self._operand(call, each), (args, kwargs))
        result = operator(*args, **kwargs)
        with our_code(), np.errstate(all="ignore"):
            for output in filter(_can_change, [] if call.is_view else call.outputs(result)):
                converts = call.name in ("_to_copy", "copy") and call.read[0].dtype != output.dtype
                if converts or not call.moves:
                    values = self._result(call, output, rounds=converts or not call.exact)
                    output.data.copy_(torch.from_numpy(values))
        return result

    def _draw(self, shape: tuple[int, ...]) -> Array:
        share = np.ones(shape) if self._one_way else self._random.uniform(-1, 1, shape)
        return np.asarray(self._direction * share)

    def _operand(self, call: Call, operand: Any) -> Any:
        inexact = [each for each in call.read if arrays.is_inexact(each)]
        if isinstance(operand, float) and inexact and call.exact:
            # A kernel may compare with the number itself, or with the nearest in the dtype.
            dtype = inexact[0].dtype
            if torch.tensor(operand, dtype=torch.float64).to(dtype).item() != operand:
                return operand * float(1 + _error(dtype) * self._draw(()))
        if call.exact or not any(operand is each for each in inexact):
            return operand
        if not arrays.is_plain(operand) or any(operand is each for each in call.written):
            return operand
        values = self._scaled(arrays.to_doubles(operand), _error(operand.dtype))
        return torch.empty_like(operand).copy_(torch.from_numpy(values))

    def _scaled(self, values: Array, error: float) -> Array:
        noisy: Array = values * (1 + error * self._draw(values.shape))
        if values.dtype.kind == "c":
            noisy = noisy + 1j * error * values * self._draw(values.shape)
        return np.asarray(np.where(np.isfinite(values), noisy, values))

    def _result(self, call: Call, output: Tensor, rounds: bool) -> Array:
        values = arrays.to_doubles(output)
        if rounds:
            # Errors of a long sum grow as a random walk does.
            terms = max((each.numel() for each in call.read), default=1) / output.numel()
            growth = 1.0 if call.elementwise else max(1.0, math.sqrt(terms) / 4)
            values = self._scaled(values, _error(output.dtype, growth))
            if not (call.moves or call.name in ELEMENTARY):
                sizes = np.abs(values)
                scale = 1.0 if call.elementwise else sizes[np.isfinite(sizes)].max(initial=0)
                floor = _COMPUTING_ERROR * _computing_epsilon(output.dtype) * scale
                values = values + floor * self._draw(values.shape) * (values != 0)
        # The sign of a zero is seldom kept, and subnormal numbers may be flushed.
        lost = (np.abs(values) < torch.finfo(output.dtype).tiny) & (self._draw(values.shape) > 0)
        return np.asarray(np.where(lost, -0.0 * np.copysign(1, values.real), values))


def _can_change(tensor: Tensor) -> bool:
    plain = arrays.is_plain(tensor) and tensor.numel() > 0
    return plain and arrays.is_inexact(tensor) and not arrays.overlaps_itself(tensor)


def _computing_epsilon(dtype: torch.dtype) -> float:
    return float(min(torch.finfo(dtype).eps, torch.finfo(torch.float32).eps))


def _error(dtype: torch.dtype, growth: float = 1.0) -> float:
    storing = _STORAGE_ERROR * float(torch.finfo(dtype).eps)
    return max(storing, _COMPUTING_ERROR * growth * _computing_epsilon(dtype))
