"""Makes the tensor that a source describes."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

import numpy
import torch
from torch import Tensor

from neuri.errors import UserError
from neuri.graph import array_path
from neuri.program import Source, TensorType
from neuri.targets.common import dtypes, recipes
from neuri.targets.torch import helpers

DTYPES: dict[str, torch.dtype] = {name: getattr(torch, name) for name in dtypes.NAMES}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}

# A mutant shares most sources with its parent, so a few thousand entries catch nearly all repeats.
_CACHE_BYTES = 32 << 20
_ENTRY_BYTES = 4096  # Charged to each entry beside its data, which also bounds their number.


def tensor_type(dtype: torch.dtype, shape: torch.Size) -> TensorType | None:
    """None for a dtype that a graph cannot name."""
    name = DTYPE_NAMES.get(dtype)
    return None if name is None else TensorType(name, tuple(shape))


def values_of(source: Source) -> Tensor:
    """The source's elements, dense and row-major."""
    if problem := recipes.problem(source):
        raise UserError(problem)
    name, args, kwargs = recipes.helper_call(source)
    dtype, shape = DTYPES[source.type.dtype], source.type.shape
    if name == "full":
        return torch.full(shape, args[0], dtype=dtype)
    if name == "literal":
        return torch.tensor(args[0], dtype=dtype).reshape(shape)
    if name == "array":
        return _read_array(args[0], shape).to(dtype)
    return getattr(helpers, name)(shape, dtype, *args, **kwargs)


def _read_array(name: str, shape: tuple[int, ...]) -> Tensor:
    path = array_path(name)
    try:
        return torch.from_numpy(numpy.load(path)).flatten().reshape(shape)
    except (OSError, EOFError, ValueError, TypeError, RuntimeError) as error:
        raise UserError(f"{path} is not an array of shape {list(shape)}: {error}") from error


def footprint(source: Source) -> int:
    """The number of elements that making the source touches."""
    shape = source.type.shape
    count = recipes.volume(shape)
    if source.strides is None:
        return count + source.offset
    span = sum(extent * stride for extent, stride in zip(shape, source.strides, strict=True))
    return max(count, span + source.offset)


def with_layout(tensor: Tensor, layout: str) -> Tensor:
    """The library may refuse this, as it does a compressed vector."""
    if layout == "mkldnn":
        return tensor.to_mkldnn()
    return tensor.to_sparse(layout=getattr(torch, layout))


class TensorCache:
    """Copying a small tensor is ten times quicker than following its recipe."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, Tensor] = OrderedDict()
        self._bytes = 0

    def dense(self, source: Source) -> Tensor:
        """A fresh tensor with the source's values and strides."""
        name, args, kwargs = source.recipe
        placement = recipes.placement(source)
        # repr tells -0.0 from 0.0, and finds NaN equal to itself.
        key: Any = (source.type, placement, name, repr(args), *kwargs, repr([*kwargs.values()]))
        kept = self._entries.get(key)
        if kept is None:
            kept = values_of(source)
            if placement:
                kept = helpers.storage_of(kept, *placement)
            self._keep(key, kept)
        else:
            self._entries.move_to_end(key)
        if placement:
            return kept.clone().as_strided(source.type.shape, *placement).detach()
        return kept.clone()

    def cotangent(self, result: Tensor) -> Tensor:
        """A fresh `helpers.cotangent(result)`."""
        key = (result.dtype, result.shape)
        kept = self._entries.get(key)
        if kept is None:
            self._keep(key, kept := helpers.cotangent(result))
        return kept.clone()

    def _keep(self, key: Hashable, tensor: Tensor) -> None:
        self._entries[key] = tensor
        self._bytes += tensor.nbytes + _ENTRY_BYTES
        while self._bytes > _CACHE_BYTES:
            self._bytes -= self._entries.popitem(last=False)[1].nbytes + _ENTRY_BYTES
