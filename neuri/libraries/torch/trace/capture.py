"""Turns the public calls that PyTorch code makes into traces."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy
import torch
from torch.overrides import TorchFunctionMode

from neuri.graph.program import Argument, DType, Layer, Name, Node, Ref, TensorType
from neuri.libraries.common.tracing import Trace
from neuri.libraries.torch.adapter import allowed, calls
from neuri.libraries.torch.adapter.tensors import DTYPES

_DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
# Where a tensor lives, who draws its values and whether it has a gradient are the graph's business.
_IGNORED_KEYWORDS = ("device", "generator", "requires_grad", "pin_memory")
_LARGEST_TENSOR, _HIGHEST_RANK = 1 << 22, 12  # As for any graph.
_INT64 = range(-(2**63), 2**63)


class _Inexpressible(Exception):
    """An argument that no graph can hold, such as a function."""


def array_of(tensor: Any) -> Any:
    wide = torch.float64 if tensor.is_floating_point() else torch.int64
    wide = torch.complex128 if tensor.is_complex() else wide
    return tensor.detach().to(wide, copy=True).numpy(force=True)


class _Converter:
    def __init__(self, keep_tuples: bool) -> None:
        self.types: list[TensorType] = []
        self.values: list[Any] = []
        self._keep_tuples = keep_tuples

    def positional(self, args: Sequence[Any]) -> tuple[Argument, ...]:
        return tuple(map(self.argument, args))

    def keywords(self, kwargs: Mapping[str, Any]) -> dict[str, Argument]:
        return {k: self.argument(v) for k, v in kwargs.items() if k not in _IGNORED_KEYWORDS}

    def argument(self, value: Any) -> Argument:
        if isinstance(value, numpy.generic):
            value = value.item()
        if isinstance(value, torch.Tensor):
            return self._tensor(value)
        if isinstance(value, tuple) and self._keep_tuples:
            return self.positional(value)
        if isinstance(value, list | tuple | range):
            return list(self.positional(value))
        if isinstance(value, slice):
            return slice(*self.positional((value.start, value.stop, value.step)))
        if isinstance(value, torch.dtype) and value in _DTYPE_NAMES:
            return DType(_DTYPE_NAMES[value])
        if isinstance(value, torch.dtype | torch.layout | torch.memory_format):
            return Name(str(value))
        if isinstance(value, torch.device):
            return str(value)
        if value is None or value is ... or type(value) in (bool, float, complex, str):
            return value
        if type(value) is int and value in _INT64:
            return value
        raise _Inexpressible

    def _tensor(self, tensor: Any) -> Ref:
        dense = tensor.layout is torch.strided and not tensor.is_nested and tensor.is_cpu
        small = dense and tensor.numel() <= _LARGEST_TENSOR and tensor.dim() <= _HIGHEST_RANK
        if not small or tensor.dtype not in _DTYPE_NAMES:
            raise _Inexpressible
        self.types.append(TensorType(_DTYPE_NAMES[tensor.dtype], tuple(tensor.shape)))
        self.values.append(array_of(tensor))
        return Ref(len(self.types) - 1)


def trace_of(
    api: str,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    layer: Layer | None = None,
) -> Trace | None:
    """None if a graph cannot express the call, or may not make it."""
    # A tuple and a list mean the same to torch, except as an index.
    convert = _Converter(keep_tuples=api.endswith("etitem__"))
    try:
        if layer:
            built = convert.positional(layer.args), convert.keywords(layer.kwargs)
            layer = Layer(*built, layer.state)
        node = Node(api, convert.positional(args), convert.keywords(kwargs), (), layer)
    except _Inexpressible:
        return None
    if api not in allowed.apis() or allowed.node_refusal(node):
        return None
    return Trace(node, tuple(convert.types), tuple(convert.values))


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
    """Hands each outermost public call to `keep`, before it is made."""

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
