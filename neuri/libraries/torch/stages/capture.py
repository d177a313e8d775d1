"""Turns a model into a TorchScript module or an exported program."""

import warnings
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch.utils._pytree import tree_map

from neuri.libraries.torch.adapter.arrays import is_plain
from neuri.libraries.torch.executor.observe import state_of


def torchscript(model: torch.nn.Module, inputs: Sequence[Any], variant: str) -> Callable[..., Any]:
    if not _is_jit_on():
        raise NotImplementedError("TorchScript is turned off, as by PYTORCH_JIT=0")
    if variant == "script":
        return _script(model)
    if variant == "trace":
        return _trace(model, inputs)
    model.training = False  # Freezing insists. The layers keep their own modes.
    return torch.jit.optimize_for_inference(_trace(model, inputs))  # type: ignore[no-any-return]


@cache
def _is_jit_on() -> bool:
    return isinstance(torch.jit.script(torch.nn.Identity()), torch.jit.ScriptModule)


def _script(model: torch.nn.Module) -> Callable[..., Any]:
    try:
        return torch.jit.script(model)  # type: ignore[no-any-return]
    except Exception as error:
        if "INTERNAL ASSERT" in str(error):
            raise
        raise NotImplementedError("the model is outside TorchScript's subset of Python") from None


def _trace(model: torch.nn.Module, inputs: Sequence[Any]) -> Callable[..., Any]:
    """Tracing runs the model, so its state is put back afterwards."""
    storages = [each.untyped_storage() for each in state_of(model) if is_plain(each)]
    saved = [each.clone() for each in storages]
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            traced = torch.jit.trace(model, tuple(inputs), check_trace=False)
    except Exception as error:
        if "INTERNAL ASSERT" in str(error):
            raise
        raise NotImplementedError("the tracer cannot record the model") from None
    if any("can't be represented" in str(warning.message) for warning in caught):
        raise NotImplementedError("the tracer warns that it leaves a call out")
    for storage, original in zip(storages, saved, strict=True):
        storage.copy_(original)
    return traced  # type: ignore[no-any-return]


def export(model: torch.nn.Module, inputs: Sequence[Any], variant: str) -> Callable[..., Any]:
    shapes = tree_map(free_axes, tuple(inputs)) if variant == "dynamic" else None
    program = torch.export.export(model, tuple(inputs), dynamic_shapes=shapes)
    if variant == "decomposed":
        program = program.run_decompositions()
    return program.module()  # type: ignore[no-any-return]


def free_axes(value: Any) -> list[Any] | None:
    return [torch.export.Dim.AUTO] * value.ndim if isinstance(value, torch.Tensor) else None
