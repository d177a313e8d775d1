"""The combinations of the calls in an FX graph.

Nothing here may compare a symbolic number, since that would add a guard.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import fx

from neuri.libraries.torch.combinations.guards import functions_in

_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
_WRITE = re.compile(r".*[^_]_|_*(setitem|i(add|sub|mul|truediv|floordiv|mod|pow|and|or|xor))_*")
_MOST_RANK = 5


class Call(NamedTuple):
    """A node of a graph, with the values of other nodes in its arguments."""

    name: str  # Empty for an input.
    arguments: dict[Any, Any]  # By position or keyword.
    result: Any


def copy_of(graph: fx.Graph, key: str) -> list[Call]:
    """A backend may change the graph. `key` is where a node's `meta` has its fake value."""

    def values(arguments: Any) -> Any:
        return fx.map_arg(arguments, lambda node: node.meta.get(key))

    return [
        Call(
            "" if node.op == "placeholder" else getattr(node.target, "__name__", str(node.target)),
            {**dict(enumerate(values(node.args))), **values(node.kwargs)},
            node.meta.get(key),
        )
        for node in graph.nodes
        if node.op not in ("output", "get_attr")
    ]


def captured(calls: Sequence[Call]) -> Iterator[str]:
    """Of the graph that Dynamo gives to a backend."""
    given = [each.result for each in calls if not each.name]
    inputs = Counter(map(_storage, _tensors(given)))
    makers = {id(each.result): each.name for each in reversed(calls)}
    for call in filter(lambda each: each.name, calls):
        operands = _tensors(call.arguments.values())
        marks = {mark for each in operands for mark in _tensor_marks(each)}
        marks.add(_dtypes(operands) or "no tensor")
        for key, value in call.arguments.items():
            marks.update(f"{key}={mark}" for mark in _value_marks(value))
        storages = [*map(_storage, operands)]
        if len(set(storages)) < len(storages):
            marks.add("aliased operands")
        if any(inputs[each] > 1 for each in storages):
            marks.add("aliased input")
        if operands and _WRITE.fullmatch(call.name):
            base = "an input" if storages[0] in inputs else "a result"
            view = operands[0]._is_view() and makers.get(id(operands[0]))
            marks.add(f"writes {base} through {view}" if view else f"writes {base}")
        yield from (f"captured {call.name} {mark}" for mark in marks)


def lowered(calls: Sequence[Call]) -> Iterator[str]:
    """Of the graph that Inductor lowers, which is what the decompositions have left."""
    for call in filter(lambda each: each.name, calls):
        operands = _tensors(call.arguments.values())
        yield f"lowered {call.name} {_dtypes(operands)}"
        for each in operands:
            yield f"lowered {call.name} rank {min(each.dim(), _MOST_RANK)} {_layout(each)}"


def _tensors(values: Any) -> list[torch.Tensor]:
    """The dense ones, also of lists."""
    flat = (x for each in values for x in (each if isinstance(each, list | tuple) else [each]))
    return [x for x in flat if isinstance(x, torch.Tensor) and _is_dense(x)]


def _is_dense(tensor: torch.Tensor) -> bool:
    is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    return tensor.layout is torch.strided and not (tensor.is_nested or is_wrapped)


def _storage(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def _dtypes(tensors: Sequence[torch.Tensor]) -> str:
    return " ".join(dict.fromkeys(str(each.dtype) for each in tensors))


def _tensor_marks(tensor: torch.Tensor) -> Iterator[str]:
    yield _layout(tensor)
    yield f"rank {min(tensor.dim(), _MOST_RANK)}"
    if tensor.requires_grad:
        yield "with a gradient"
    for extent in tensor.shape:
        if not isinstance(extent, int):
            yield f"extent {_symbolic(extent)}"
        elif extent <= 1:
            yield f"extent {extent}"


def _layout(tensor: torch.Tensor) -> str:
    numbers = [*tensor.shape, *tensor.stride(), tensor.storage_offset()]
    if not all(isinstance(each, int) for each in numbers):
        return "symbolic"
    axes = [(step, n) for step, n in zip(tensor.stride(), tensor.shape, strict=True) if n > 1]
    if any(not step for step, _ in axes):
        return "expanded"
    ordered = [(1, 1), *sorted(axes)]
    if any(step * extent != outer for (step, extent), (outer, _) in pairwise(ordered)):
        return "gapped"
    if axes != sorted(axes, reverse=True):
        return "permuted"
    return "offset" if tensor.storage_offset() else "contiguous"


def _value_marks(value: Any) -> Iterator[str]:
    """The kind of an argument, with boundary values apart."""
    if isinstance(value, _SYMBOLIC):
        yield _symbolic(value)
    elif isinstance(value, slice):
        for part in "start", "stop", "step":
            yield from (f"{part} {mark}" for mark in _value_marks(getattr(value, part)))
    elif isinstance(value, list | tuple):
        yield f"list of {min(len(value), 3)}"
        yield from (f"[{mark}]" for each in value for mark in _value_marks(each))
    elif value is None or isinstance(value, bool | str | torch.dtype | torch.memory_format):
        yield str(value)[:16]
    elif isinstance(value, int | float):
        is_boundary = value in (-1, 0, 1) or not math.isfinite(value)
        yield str(value) if is_boundary else f"{'-' * (value < 0)}{type(value).__name__}"
    elif not isinstance(value, torch.Tensor):
        yield type(value).__name__


def _symbolic(number: Any) -> str:
    return f"{type(number).__name__} {functions_in(number.node.expr)}".strip()
