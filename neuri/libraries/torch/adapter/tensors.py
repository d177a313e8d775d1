"""Makes the tensor that a source describes."""

import math
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from neuri.errors import UserError
from neuri.graph.program import SCALAR, Source, TensorType
from neuri.libraries.common import dtypes, recipes
from neuri.libraries.common.source_arrays import read_array
from neuri.libraries.torch.adapter import helpers, kinds

DTYPES: dict[str, torch.dtype] = {name: getattr(torch, name) for name in dtypes.NAMES}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}

# Room for the ten thousand or so pairs of a dtype and a recipe that generated graphs use.
_CACHE_BYTES = 64 << 20
_OVERHEAD_BYTES = 1024  # Counted for each tensor beside its data, which limits their number.
# These recipes give the same values in the same order for any shape, so one vector serves all.
_STREAMS = frozenset(("normal", "uniform", "integers", "full"))
_SHORTEST_STREAM = 128


def tensor_type(dtype: torch.dtype, shape: torch.Size) -> TensorType | None:
    """None for a dtype that a graph cannot name."""
    name = DTYPE_NAMES.get(dtype)
    return None if name is None else TensorType(name, tuple(shape))


def describe(tensor: Tensor) -> TensorType | None:
    return None if tensor.is_nested else tensor_type(tensor.dtype, tensor.shape)


def array_of(tensor: Tensor) -> Any:
    """A numpy copy of a dense tensor, in 64 bits."""
    wide = torch.float64 if tensor.is_floating_point() else torch.int64
    wide = torch.complex128 if tensor.is_complex() else wide
    return tensor.detach().to(wide, copy=True).numpy(force=True)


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
        return read_array(args[0], shape, lambda array: torch.from_numpy(array.copy())).to(dtype)
    return getattr(helpers, name)(shape, dtype, *args, **kwargs)


def footprint(source: Source) -> int:
    """The number of elements that making the source touches."""
    shape = source.type.shape
    count = math.prod(shape) or recipes.volume(shape)
    if source.strides is None:
        return count + source.offset
    span = sum(extent * stride for extent, stride in zip(shape, source.strides, strict=True))
    return max(count, span + source.offset)


def with_layout(tensor: Tensor, layout: str) -> Tensor:
    """Raises PyTorch's error if the layout does not suit the tensor, as CSR does no vector."""
    return _conversion(layout)(tensor)


@cache
def _conversion(layout: str) -> Any:
    if layout == SCALAR:
        return Tensor.item
    if layout not in kinds.LAYOUTS:
        raise UserError(f"there is no layout {layout}")
    return eval(f"lambda x: {kinds.LAYOUTS[layout].format('x')}", {**vars(helpers), "__name__": ""})


def _recipe_key(source: Source) -> Hashable:
    name, args, kwargs = source.recipe
    if (
        name == "normal"
        and type(seed := kwargs.get("seed")) is int
        and len(kwargs) == 1 > len(args)
    ):
        return seed  # Most recipes are `normal(seed=N)`, and a number is the quickest key.
    # repr tells -0.0 from 0.0, and finds NaN equal to itself.
    return name, repr(args), repr(kwargs)


class TensorCache:
    """Keeps sources' tensors, since copying one is ten times quicker than making it again."""

    def __init__(self) -> None:
        self._tensors: OrderedDict[Hashable, Tensor] = OrderedDict()
        self._bytes = 0

    def dense(self, source: Source) -> Tensor:
        """A fresh tensor with the source's values and strides."""
        if source.strides is None and not source.offset and source.recipe.name in _STREAMS:
            return self._from_stream(source)
        placement = recipes.placement(source)
        key = (source.type, placement, _recipe_key(source))
        kept = self._find(key)
        if kept is None:
            kept = (self._from_stream if source.recipe.name in _STREAMS else values_of)(source)
            if placement:
                kept = helpers.storage_of(kept, *placement)
            self._keep(key, kept)
        if placement:
            return kept.clone().as_strided(source.type.shape, *placement).detach()
        return kept.clone()

    def copier(self, source: Source, most: int) -> Callable[[int, tuple[int, ...]], Tensor] | None:
        """Makes what `dense` does, for this dtype and recipe and up to `most` elements."""
        if source.recipe.name not in _STREAMS:
            return None
        longest = source._replace(type=TensorType(source.type.dtype, (most,)))
        cut = self._from_stream(longest).narrow_copy

        def copy(count: int, shape: tuple[int, ...]) -> Tensor:
            return cut(0, 0, count) if len(shape) == 1 else cut(0, 0, count).resize_(shape)

        return copy

    def _from_stream(self, source: Source) -> Tensor:
        dtype, shape = source.type
        key, count = (dtype, _recipe_key(source)), math.prod(shape)
        stream = self._tensors.get(key)
        if stream is None or (count > _SHORTEST_STREAM and stream.numel() < count):
            longer = TensorType(dtype, (max(1 << (count - 1).bit_length(), _SHORTEST_STREAM),))
            self._keep(key, stream := values_of(source._replace(type=longer)))
        return stream.narrow_copy(0, 0, count).resize_(shape)

    def _find(self, key: Hashable) -> Tensor | None:
        kept = self._tensors.get(key)
        if kept is not None:
            self._tensors.move_to_end(key)
        return kept

    def cotangent(self, result: Tensor) -> Tensor:
        """A fresh `helpers.cotangent(result)`."""
        if result.is_nested:
            return helpers.cotangent(result)
        key = (result.dtype, result.shape)
        kept = self._tensors.get(key)
        if kept is None:
            self._keep(key, kept := helpers.cotangent(result))
        return kept.clone()

    def _keep(self, key: Hashable, tensor: Tensor) -> None:
        if (replaced := self._tensors.pop(key, None)) is not None:
            self._bytes -= replaced.nbytes + _OVERHEAD_BYTES
        self._tensors[key] = tensor
        self._bytes += tensor.nbytes + _OVERHEAD_BYTES
        while self._bytes > _CACHE_BYTES:
            self._bytes -= self._tensors.popitem(last=False)[1].nbytes + _OVERHEAD_BYTES
