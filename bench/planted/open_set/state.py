"""Faults that need something to change between calls."""

from typing import Any

import numpy as np
import torch

from bench.planted.calls import Call
from bench.planted.faults import at_call
from bench.planted.tensors import data, is_dense, values

_PACKING = ("linear", "matmul", "mm", "addmm", "conv1d", "conv2d", "conv3d")


@at_call
def packed_weight_goes_stale(call: Call) -> Any:
    """A product's weight is packed for inference, and an update between calls is missed."""
    if not call.is_reused or torch.is_grad_enabled():
        return None
    for step, now, before in zip(call.trace.inputs, call.inputs, call.last.copies, strict=True):
        is_weight = isinstance(now, torch.nn.Parameter) and now is call.last.inputs[step.index]
        is_packed = is_weight and is_dense(now) and any(u.name in _PACKING for u in step.users)
        if is_packed and not np.array_equal(values(now), values(before), equal_nan=True):
            return call.run({step.index: before})
    return None


@packed_weight_goes_stale.witness
def _(compile):
    layer = torch.nn.Linear(3, 2, bias=False)
    compiled = compile(lambda x: layer(x))
    with torch.no_grad():
        compiled(data(2, 3))
        layer.weight.mul_(2)
        return compiled(data(2, 3))


@at_call
def launch_reuses_last_integer(call: Call) -> Any:
    """Launch arguments are cached by the tensors' shapes, so a changed Python integer is missed."""
    if not call.is_reused:
        return None
    pairs = list(zip(call.trace.inputs, call.inputs, call.last.copies, strict=True))
    if any(is_dense(now) and now.shape != before.shape for _, now, before in pairs):
        return None
    stale = {
        step.index: before
        for step, now, before in pairs
        if type(now) is int and now != before and not step.source.passes("TensorProperty")
    }
    return call.run(stale) if stale else None


@launch_reuses_last_integer.witness
def _(compile):
    compiled = compile(lambda x, count: x * count)
    return [compiled(data(3), count) for count in (2, 3, 4)]
