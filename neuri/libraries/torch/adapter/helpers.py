"""Functions that the backend calls and that emitted scripts carry, so the two cannot drift apart.

The emitter copies their text, without annotations. They may use only torch and each other.
Random values are drawn in 64 bits and then narrowed: that works for every dtype, gives nearly the
same tensor in each, and does not depend on the CPU's vector instructions.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

Shape = Sequence[int]


def normal(shape: Shape, dtype: torch.dtype, seed: int) -> Tensor:
    generator = torch.Generator().manual_seed(seed)
    if dtype.is_floating_point or dtype.is_complex:
        wide = torch.complex128 if dtype.is_complex else torch.float64
        count = torch.Size(shape).numel()
        # Whole blocks of 16 make each value independent of the count.
        values = torch.randn(-count % 16 + count, dtype=wide, generator=generator)
        return values[:count].reshape(shape).to(dtype, copy=True)
    low, high = (0, 2) if dtype == torch.bool else (-8 if dtype.is_signed else 0, 9)
    return torch.randint(low, high, shape, generator=generator).to(dtype)


def uniform(shape: Shape, dtype: torch.dtype, low: float, high: float, seed: int) -> Tensor:
    generator = torch.Generator().manual_seed(seed)
    parts = (*shape, 2) if dtype.is_complex else shape
    share = torch.rand(parts, dtype=torch.float64, generator=generator)
    values = (1 - share) * low + share * high
    return (torch.view_as_complex(values) if dtype.is_complex else values).to(dtype, copy=True)


def integers(shape: Shape, dtype: torch.dtype, low: int, high: int, seed: int) -> Tensor:
    return torch.randint(low, high, shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def distinct(shape: Shape, dtype: torch.dtype, low: int, high: int, seed: int) -> Tensor:
    """Each row shuffles some evenly spaced numbers, and repeats them only if it runs out."""
    generator = torch.Generator().manual_seed(seed)
    *rows, length = shape or (1,)
    count = min(high - low, 4 * max(length, 1))
    step = (high - low) // count
    order = torch.rand(*rows, count, dtype=torch.float64, generator=generator).argsort()
    first = torch.randint(low, high - (count - 1) * step, (*rows, 1), generator=generator)
    values = first + step * order[..., torch.arange(length) % count]
    return values.reshape(shape).to(dtype, copy=True, memory_format=torch.contiguous_format)


def coordinates(shape: Shape, dtype: torch.dtype, low: int, high: int, seed: int) -> Tensor:
    """Rows in ascending order, which repeat only if they run out."""
    if 0 in shape:
        return torch.zeros(shape, dtype=dtype)
    generator = torch.Generator().manual_seed(seed)
    count, *rest = shape or (1,)
    rows = torch.randint(low, high, (4 * count + 64, *rest), generator=generator).unique(dim=0)
    picked = torch.randperm(max(count, len(rows)), generator=generator)[:count] % len(rows)
    values = rows[picked.sort().values].reshape(shape)
    return values.to(dtype, copy=True, memory_format=torch.contiguous_format)


def ascending(shape: Shape, dtype: torch.dtype, seed: int) -> Tensor:
    values = normal(shape, dtype, seed).to(torch.complex128 if dtype.is_complex else torch.float64)
    return values.gather(-1, values.real.argsort(stable=True)).to(dtype)


def probabilities(shape: Shape, dtype: torch.dtype, seed: int) -> Tensor:
    weights = uniform(shape, torch.float64, 0.1, 1.0, seed)
    values = weights / weights.sum(-1, keepdim=True)
    return (values if dtype.is_floating_point or dtype.is_complex else values.ceil()).to(dtype)


def positive_definite(shape: Shape, dtype: torch.dtype, seed: int) -> Tensor:
    """Hermitian, with a dominant diagonal."""
    if len(shape) < 2 or shape[-1] != shape[-2]:
        return normal(shape, dtype, seed)
    noise = uniform(shape, torch.complex128 if dtype.is_complex else torch.float64, -1, 1, seed)
    values = (noise + noise.mH) / (4 * shape[-1] + 1) + torch.eye(shape[-1])
    values = values if dtype.is_floating_point or dtype.is_complex else values.round()
    return values.to(dtype, copy=True, memory_format=torch.contiguous_format)


def special(shape: Shape, dtype: torch.dtype, seed: int) -> Tensor:
    if dtype.is_floating_point or dtype.is_complex:
        info = torch.finfo(dtype)
        sizes = [0.0, 1.0, info.tiny, info.max, torch.inf]
        pool = torch.tensor([torch.nan, *sizes, *(-size for size in sizes)], dtype=torch.float64)
    else:  # An unsigned dtype reads -1 as its greatest value.
        least = torch.iinfo(dtype).min if dtype.is_signed else 0
        pool = torch.tensor([0, 1, -1, least, -(least + 1)])
    parts = (*shape, 2) if dtype.is_complex else shape
    values = pool.take(integers(parts, torch.int64, 0, len(pool), seed))
    return (torch.view_as_complex(values) if dtype.is_complex else values).to(dtype, copy=True)


def cycled(shape: Shape, dtype: torch.dtype, values: Sequence[complex]) -> Tensor:
    count = torch.Size(shape).numel()
    repeated = torch.tensor(values, dtype=dtype).repeat(count // len(values) + 1)
    return repeated[:count].reshape(shape).clone()


def storage_of(values: Tensor, strides: Shape, offset: int) -> Tensor:
    """The flat memory that shows `values` through these strides. Gaps hold zeros."""
    places = torch.tensor(offset)
    for axis, stride in enumerate(strides):
        values = values if stride else values.narrow(axis, 0, min(values.shape[axis], 1))
        places = places[..., None] + stride * torch.arange(values.shape[axis])
    storage = torch.zeros(int(places.max()) + 1 if places.numel() else offset, dtype=values.dtype)
    storage.as_strided(values.shape, strides, offset).copy_(values)
    return storage


def strided(values: Tensor, strides: Shape, offset: int = 0) -> Tensor:
    return storage_of(values, strides, offset).as_strided(values.shape, strides, offset).detach()


def put_values(view: Tensor, values: Tensor) -> None:
    """As `copy_`, but an axis with a stride of 0 takes the first slice."""
    first = tuple(slice(None if stride else 1) for stride in view.stride())
    view[first].copy_(values[first])


def tensors(result: Any) -> list[Tensor]:
    """The tensors in a result, however they are nested."""
    if isinstance(result, (tuple, list)):
        return [tensor for part in result for tensor in tensors(part)]
    return [result] if isinstance(result, torch.Tensor) else []


def overlap(first: Tensor, second: Tensor) -> bool:
    """Whether a write to one can change the other. Two slices of one buffer need not overlap."""
    storage = first.untyped_storage()
    if storage.data_ptr() != second.untyped_storage().data_ptr():
        return False
    marks = torch.zeros(storage.nbytes(), dtype=torch.bool, device="cpu")

    def bytes_of(x: Tensor) -> Tensor:
        size = x.element_size()
        strides = [size * stride for stride in x.stride()]
        return marks.as_strided((*x.shape, size), (*strides, 1), size * x.storage_offset())

    bytes_of(first).fill_(True)
    return bool(bytes_of(second).any())


def is_inexact(tensor: Tensor) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


def in_dtype_of(layer: torch.nn.Module, *arguments: Any) -> torch.nn.Module:
    """Gives a layer the dtype of its first floating-point argument."""
    for tensor in tensors(arguments):
        if tensor.is_floating_point() or tensor.is_complex():
            state = (*layer.parameters(), *layer.buffers())
            is_done = all(each.dtype in (tensor.dtype, torch.int64) for each in state)
            return layer if is_done else layer.to(tensor.dtype)
    return layer


def cotangent(result: Tensor) -> Tensor:
    """Uneven, so that a misplaced gradient shows, and exact in every dtype."""
    if result.is_nested:
        return torch.ones_like(result.detach().contiguous())
    values = (torch.arange(result.numel()) * 3 % 7 + 1).reshape(result.shape) / 4
    return (values * (1 - 0.5j) if result.is_complex() else values).to(result.dtype)


def backward(results: Any) -> None:
    outputs = [result.to_dense() for result in tensors(results) if result.requires_grad]
    if outputs:
        torch.autograd.backward(outputs, [cotangent(output) for output in outputs])


def descend(parameters: Iterable[Tensor], rate: float) -> None:
    with torch.no_grad():
        for parameter in parameters:
            if parameter.grad is not None:
                parameter.sub_(parameter.grad, alpha=rate)


def onnx_array(tensor: Tensor) -> Any:
    """ONNX has no complex numbers, and takes their two parts along a last axis."""
    tensor = tensor.detach().resolve_conj()
    return (torch.view_as_real(tensor) if tensor.is_complex() else tensor).numpy(force=True).copy()


def blocked(values: Tensor, layout: torch.layout) -> Tensor:
    """In the largest blocks of up to 4 by 4 that leave several."""
    sides = [next((n for n in (4, 3, 2) if size % n == 0 and size > n), 1) for size in values.shape]
    return values.to_sparse(layout=layout, blocksize=sides[-2:])


def uncoalesced(values: Tensor) -> Tensor:
    """Each element is there twice, and the second time it is zero."""
    sparse = values.to_sparse()
    places = torch.cat([sparse.indices(), sparse.indices()], 1)
    twice = torch.cat([sparse.values(), torch.zeros_like(sparse.values())])
    return torch.sparse_coo_tensor(places, twice, values.shape, check_invariants=True)


def quantised(values: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.quantize_per_tensor(values, 0.05, 128 if dtype == torch.quint8 else 0, dtype)


def per_channel(values: Tensor) -> Tensor:
    steps = torch.arange(len(values))
    return torch.quantize_per_channel(values, 0.05 + steps / 100, 0 * steps, 0, torch.qint8)


def nested(values: Tensor, layout: torch.layout) -> Tensor:
    """The slices along the first axis, of which the first is one shorter."""
    parts = [part[1:] if n == 0 and len(part) > 1 else part for n, part in enumerate(values)]
    return torch.nested.nested_tensor(parts, layout=layout)
