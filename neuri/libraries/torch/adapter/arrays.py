"""Tensors as NumPy arrays, and the memory that they occupy."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from neuri.stages.observation import Array

_NATIVE_FLOATS = (torch.float16, torch.float32, torch.float64)
_SPARSE = (torch.sparse_coo, torch.sparse_csr, torch.sparse_csc, torch.sparse_bsr, torch.sparse_bsc)


class InvalidTensor(RuntimeError):
    """The library made a tensor that cannot be read."""


def dtype_name(tensor: Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def is_plain(tensor: Tensor) -> bool:
    """Whether strides and a storage say where its elements are."""
    if torch.nn.parameter.is_lazy(tensor):
        return False
    return tensor.layout == torch.strided and not (
        tensor.is_nested or tensor.is_quantized or tensor.is_meta or tensor._is_zerotensor()
    )


def to_array(tensor: Tensor) -> Array:
    """A row-major copy, in the narrowest dtype of NumPy's that holds the values."""
    tensor = tensor.detach()
    if tensor.is_nested:
        return np.concatenate([to_array(part).ravel() for part in tensor.unbind()] or [np.zeros(0)])
    if tensor.layout in _SPARSE and not _has_valid_indices(tensor):
        raise InvalidTensor(f"a {tensor.layout} result breaks its invariants")
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if tensor.dtype == torch.complex32:
        tensor = tensor.to(torch.complex64)
    elif tensor.is_floating_point() and tensor.dtype not in _NATIVE_FLOATS:
        tensor = tensor.to_dense().float() if tensor.is_mkldnn else tensor.float()
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    # `numpy()` makes a storage unresizable, which the model might notice.
    return np.asarray(tensor.clone(memory_format=torch.contiguous_format).numpy(force=True))


def _has_valid_indices(tensor: Tensor) -> bool:
    """Kernels trust the indices of a sparse tensor, and crash on wrong ones.

    PyTorch's own check also wants them sorted, which those of its sparse products are not.
    """
    if tensor.layout == torch.sparse_coo:
        places = tensor._indices()
        extents = places.new_tensor(tensor.shape[: tensor.sparse_dim()])[:, None]
        inside = bool(((places >= 0) & (places < extents)).all())
        return inside and places.shape[1] == len(tensor._values())
    by_rows = tensor.layout in (torch.sparse_csr, torch.sparse_bsr)
    starts = tensor.crow_indices() if by_rows else tensor.ccol_indices()
    places, values = tensor.col_indices() if by_rows else tensor.row_indices(), tensor.values()
    batch = starts.ndim - 1
    blocked = tensor.layout in (torch.sparse_bsr, torch.sparse_bsc)
    block = values.shape[batch + 1 : batch + 3] if blocked else (1, 1)
    counts = [n // max(size, 1) for n, size in zip(tensor.shape[batch:], block, strict=False)]
    lines, width = counts if by_rows else counts[::-1]
    return bool(
        starts.shape == (*tensor.shape[:batch], lines + 1)
        and places.shape == values.shape[: batch + 1] == (*starts.shape[:-1], places.shape[-1])
        and (starts[..., 0] == 0).all()
        and (starts[..., -1] == places.shape[-1]).all()
        and (starts.diff() >= 0).all()
        and ((places >= 0) & (places < width)).all()
    )


def to_doubles(tensor: Tensor) -> Array:
    return to_array(tensor).astype(np.complex128 if tensor.is_complex() else np.float64)


def storage_key(tensor: Tensor) -> int | None:
    """Equal for living tensors that share memory; None for one that has none to share."""
    return tensor.untyped_storage().data_ptr() if is_plain(tensor) and tensor.numel() else None


def addresses(shape: Any, strides: Any, offset: int) -> Array:
    """The place in its storage of each element."""
    places = np.asarray(offset, np.int64)
    for extent, stride in zip(shape, strides, strict=True):
        places = places[..., None] + stride * np.arange(extent)
    return places


def addresses_of(tensor: Tensor) -> Array:
    return addresses(tensor.shape, tensor.stride(), tensor.storage_offset())


def repeats(values: Array) -> bool:
    return np.unique(values).size < values.size


def overlaps_itself(tensor: Tensor) -> bool:
    return is_plain(tensor) and not tensor.is_contiguous() and repeats(addresses_of(tensor))
