"""Turns the public calls that PyTorch code makes into traces."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from neuri.graph.program import Argument, Layer, Node, Ref, TensorType
from neuri.graph.uses import mapped
from neuri.libraries.common.arrays import Inexpressible
from neuri.libraries.common.capture import trace_call
from neuri.libraries.common.recipes import MAX_ELEMENTS
from neuri.libraries.common.tracing import Trace
from neuri.libraries.torch.adapter import allowed, calls
from neuri.libraries.torch.adapter.tensors import array_of, describe
from neuri.libraries.torch.importer.values import argument_of

# A graph itself decides a tensor's device, random values and gradient flag.
_IGNORED_KEYWORDS = ("device", "generator", "requires_grad", "pin_memory")
_HIGHEST_RANK = 12  # As for any graph.
_INT64 = range(-(2**63), 2**63)


def trace_of(
    api: str, args: Sequence[Any], kwargs: Mapping[str, Any], layer: Layer | None = None
) -> Trace | None:
    """None if a graph cannot express the call, or may not make it."""

    def node_of(refer: Callable[[Any], Ref]) -> Node:
        def convert(value: Any) -> Argument:
            argument = mapped(argument_of(value, refer), _within_int64)
            # A tuple and a list mean the same to torch, except as an index.
            return argument if api.endswith("etitem__") else _with_lists(argument)

        def call(args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, Any]:
            kept = [key for key in kwargs if key not in _IGNORED_KEYWORDS]
            return tuple(map(convert, args)), {key: convert(kwargs[key]) for key in kept}

        built = layer and Layer(*call(layer.args, layer.kwargs), layer.state)
        return Node(api, *call(args, kwargs), (), built)

    trace = trace_call(node_of, _describe, array_of) if api in allowed.apis() else None
    return None if trace is None or allowed.node_refusal(trace.node) else trace


def _within_int64(leaf: Argument) -> Argument:
    if type(leaf) is int and leaf not in _INT64:
        raise Inexpressible("an integer of more than 64 bits")
    return leaf


def _with_lists(argument: Argument) -> Argument:
    return [*map(_with_lists, argument)] if isinstance(argument, list | tuple) else argument


def _describe(tensor: Any) -> TensorType | None:
    dense = tensor.layout is torch.strided and not tensor.is_nested and tensor.is_cpu
    small = dense and tensor.numel() <= MAX_ELEMENTS and tensor.dim() <= _HIGHEST_RANK
    return describe(tensor) if small else None


@cache
def public_names() -> dict[Any, list[str]]:
    """The allow-listed names of each function."""
    names: dict[Any, list[str]] = {}
    for api in allowed.apis():
        if api in allowed.PROPERTIES:
            function = getattr(torch.Tensor, api.rpartition(".")[2]).__get__
        else:
            function = calls.resolve(api)
        names.setdefault(function, []).append(api)
    return names


class Recorder(TorchFunctionMode):
    """Gives each outermost public call to `keep`, before it is made."""

    def __init__(self, keep: Callable[[Trace], None]) -> None:
        super().__init__()
        self._keep = keep
        self._names = public_names()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        names = self._names.get(getattr(func, "overloadpacket", func))
        if names:
            # Some builtins compare equal although their names differ, as `mm` and `spmm` do.
            own = (name for name in names if name.endswith(f".{getattr(func, '__name__', '')}"))
            if trace := trace_of(next(own, names[0]), args, kwargs):
                self._keep(trace)
        return func(*args, **kwargs)
