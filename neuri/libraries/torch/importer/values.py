"""Turns a model's tensors and arguments into a graph's."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Sequence
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any

import numpy
import torch
from torch import Tensor

from neuri.graph.program import Argument, Call, DType, Name, Ref, Source
from neuri.libraries.common import recipes
from neuri.libraries.common.arrays import Inexpressible, recipe_of
from neuri.libraries.torch.adapter import allowed, calls, kinds
from neuri.libraries.torch.adapter.tensors import DTYPE_NAMES, tensor_type

_PYTHON_DTYPES = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}
# NumPy lacks these dtypes. The wider ones hold each of their values exactly.
_STORED_AS = {
    torch.bfloat16: torch.float32,
    torch.float8_e4m3fn: torch.float32,
    torch.float8_e5m2: torch.float32,
    torch.complex32: torch.complex64,
}


def source_of(tensor: Tensor, role: str, folder: Path | None) -> Source:
    """The source that makes this tensor. Many values go into a file in `folder`, if given."""
    if type(tensor) not in (Tensor, torch.nn.Parameter) or tensor.is_nested:
        raise Inexpressible(f"a {'nested tensor' if tensor.is_nested else type(tensor).__name__}")
    kind = tensor_type(tensor.dtype, tensor.shape)
    if kind is None:
        raise Inexpressible(f"a tensor of dtype {tensor.dtype}")
    if tensor.device.type != "cpu":
        raise Inexpressible(f"a tensor on the device {tensor.device}")
    source = Source(role, kind, _recipe(tensor, folder), grad=tensor.requires_grad)
    if tensor.layout != torch.strided:
        layout = str(tensor.layout).removeprefix("torch.").lstrip("_")
        if layout not in kinds.COMPARABLE:
            raise Inexpressible(f"a tensor of layout {layout}")
        return source._replace(layout=layout)
    strides = None if tensor.stride() == recipes.row_major(kind.shape) else tensor.stride()
    return source._replace(strides=strides, offset=tensor.storage_offset())


def with_labels(sources: Sequence[Source], tensors: Sequence[Tensor]) -> list[Source]:
    """The sources of these tensors, with labels on the inputs and weights that share something."""
    places = [
        memory(x) if s.role != "const" else None for s, x in zip(sources, tensors, strict=True)
    ]
    groups: defaultdict[object, list[int]] = defaultdict(list)
    for index, (place, tensor) in enumerate(zip(places, tensors, strict=True)):
        if place and not (tensor.is_conj() or tensor.is_neg()):
            groups[place, tensor.dtype].append(index)
    labelled = list(sources)
    for label, group in enumerate((each for each in groups.values() if len(each) > 1), 1):
        # The first `full` fills the whole storage, so one with another value must be spelt out.
        filling = next((sources[i].recipe for i in group if sources[i].recipe.name == "full"), None)
        for index in group:
            source, same = sources[index], [i for i in group if tensors[i] is tensors[index]]
            recipe = source.recipe
            if recipe.name == "full" and repr(recipe) != repr(filling):
                recipe = Call("literal", recipe.args * tensors[index].numel())
            labelled[index] = source._replace(
                recipe=recipe,
                storage=label if len(same) < len(group) else 0,
                tensor=same[0] + 1 if len(same) > 1 else 0,
            )
    return labelled


def memory(tensor: Tensor) -> int | None:
    has_memory = tensor.layout == torch.strided and not tensor.is_nested and tensor.numel()
    return tensor.untyped_storage().data_ptr() if has_memory else None


def _recipe(tensor: Tensor, folder: Path | None) -> Call:
    if not tensor.numel():
        return Call("full", (0,))
    dense = tensor.detach().to_dense().to(_STORED_AS.get(tensor.dtype, tensor.dtype))
    return recipe_of(dense.contiguous().numpy(force=True), folder)


def argument_of(value: Any, reference: Callable[[Tensor], Ref]) -> Argument:
    if isinstance(value, Tensor):
        return reference(value)
    if isinstance(value, numpy.generic):
        value = value.item()
    elif isinstance(value, Enum):
        value = value.value
    if value is None or value is ... or type(value) in (bool, int, float, complex, str):
        return value
    if isinstance(value, list | tuple | range):
        parts = [argument_of(part, reference) for part in value]
        return tuple(parts) if isinstance(value, tuple) else parts
    if isinstance(value, slice):
        return slice(*argument_of((value.start, value.stop, value.step), reference))
    if isinstance(value, torch.device):
        return str(value)
    if isinstance(value, type) and value in _PYTHON_DTYPES:
        return DType(_PYTHON_DTYPES[value])
    if isinstance(value, torch.dtype | torch.layout | torch.memory_format):
        return DType(DTYPE_NAMES[value]) if value in DTYPE_NAMES else Name(str(value))
    raise Inexpressible(f"an argument of type {type(value).__name__}")


def needed_keywords(function: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    """The keywords without `device=cpu`, and without the defaults that torch's wrappers add."""
    defaults = _defaults(function)

    def is_default(key: str, value: Any) -> bool:
        if key == "device":
            return value is None or str(value) == "cpu"
        return key in defaults and type(value) is type(defaults[key]) and value == defaults[key]

    return {key: value for key, value in kwargs.items() if not is_default(key, value)}


@cache
def _defaults(function: Any) -> dict[str, Any]:
    if not inspect.isfunction(function):
        return {}
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # It wraps a built-in.
        return {}
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def api_of(function: Any) -> str:
    """The name under which a graph would call the function, whether or not it is allowed."""
    name = getattr(function, "__name__", repr(function))
    if name in ("__get__", "__set__"):
        attribute = getattr(function.__self__, "__name__", "a property")
        return f"torch.Tensor.{attribute}" + (" = ..." if name == "__set__" else "")
    if function in _allowed_functions():
        return _allowed_functions()[function]
    if getattr(function, "__qualname__", "").startswith(("Tensor.", "TensorBase.")):
        return f"torch.Tensor.{name}"
    known = torch.overrides.resolve_name(function) or f"{function.__module__}.{name}"
    if isinstance(function, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        custom = ".".join(["torch.ops", *str(function).split(".")[:2]])
        if ".aten." not in custom and custom in allowed.apis():
            return custom
    operator = f"torch.ops.aten.{name.partition('.')[0]}"  # Without its overload.
    return (
        operator if known.startswith(("torch.", "aten.")) and operator in allowed.apis() else known
    )


@cache
def _allowed_functions() -> dict[Any, str]:
    """The API of each function. Of several, that in nn.functional wins, then the shortest."""
    apis = sorted(allowed.apis(), key=lambda api: (".functional." in api, -len(api)))
    return {calls.resolve(api): api for api in apis}
