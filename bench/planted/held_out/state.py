"""Faults that need something to change between calls."""

from typing import Any

import numpy as np
import torch

from bench.planted.calls import Call
from bench.planted.faults import at_call
from bench.planted.tensors import data, is_dense, values

_POOLED = ("linear", "matmul", "mm", "bmm", "cat", "stack")


@at_call
def pooled_result_is_handed_out_again(call: Call) -> Any:
    """The buffer of a product or a join is reused if the caller passes that result back in."""
    if not call.is_reused:
        return None
    for step, earlier in zip(call.trace.steps[-1].args[0], call.last.outputs, strict=True):
        is_fed_back = is_dense(earlier) and any(each is earlier for each in call.inputs)
        if is_fed_back and step.name in _POOLED and not earlier.requires_grad:
            outputs = call.run()
            fresh = outputs[call.trace.steps[-1].args[0].index(step)]
            if fresh.shape == earlier.shape:
                earlier.copy_(fresh)
            return outputs
    return None


@pooled_result_is_handed_out_again.witness
def _(compile):
    compiled, weight = compile(lambda x, w: x @ w), data(2, 2, seed=1)
    first = compiled(data(2, 2), weight)
    return first, compiled(first, weight)


@at_call
def recompiling_restores_written_state(call: Call) -> Any:
    """The first call after a recompile updates a copy of state that the last call updated too."""
    if call.last is None or call.is_reused:
        return None
    for step, now in zip(call.trace.inputs, call.inputs, strict=True):
        if not (is_dense(now) and call.trace.writes_to(step)) or now.requires_grad:
            continue
        for kept, before in zip(call.last.inputs, call.last.copies, strict=True):
            if kept is now and not np.array_equal(values(now), values(before), equal_nan=True):
                saved = now.clone()
                outputs = call.run()
                now.copy_(saved)
                return outputs
    return None


@recompiling_restores_written_state.witness
def _(compile):
    total = torch.zeros(())
    compiled = compile(lambda x: total.add_(x.abs().sum()) * 2)
    compiled(data(3))
    compiled(data(4))
    return total
