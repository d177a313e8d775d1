"""Runs a model file in 64 bits, with its tensors sharing storage as they did.

A graph has no tensors but its sources. A model file's inputs may be views of each other in several
dtypes, and its model may read and write tensors that it keeps in lists, closures or globals.
"""

from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from neuri.libraries.torch.adapter.arrays import storage_key
from neuri.libraries.torch.executor.rewrites import Float64, widen


class Twins(Float64):
    """Each storage gets one twin in 64 bits, which stands in for it during a run."""

    def __init__(self) -> None:
        super().__init__()
        # The narrow tensors are kept, so that no other storage takes over their addresses.
        self._twins: dict[int, tuple[Tensor, Tensor]] = {}
        self._given: dict[int, Tensor] = {}

    def of(self, value: Any) -> Any:
        """For an input or a weight. Raises NotImplementedError if two dtypes share a storage."""
        if not isinstance(value, Tensor) or not (key := storage_key(value)):
            return widen(value)
        dtypes = {value.dtype, self._given.setdefault(key, value).dtype}
        if len(dtypes) > 1 and dtypes != set(map(widen, dtypes)):
            raise NotImplementedError("the bits of a value depend on its precision")
        twin = self._twin(value)
        return twin if twin is value else twin.detach().requires_grad_(value.requires_grad)

    def shown(self, tensor: Tensor) -> Any:
        """The model may return a tensor of its own, whose twin has had the writes."""
        return self._twin(tensor) if storage_key(tensor) in self._twins else tensor

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        return super().__torch_dispatch__(operator, _, *tree_map(self._twin, (args, kwargs)))

    def _twin(self, value: Any) -> Any:
        if not isinstance(value, Tensor) or widen(value.dtype) == value.dtype:
            return value
        if not (key := storage_key(value)):
            return widen(value)
        if key not in self._twins:
            size = value.untyped_storage().nbytes() // value.element_size()
            whole = torch.empty(0, dtype=value.dtype).set_(value.untyped_storage(), 0, [size])
            self._twins[key] = whole, whole.to(widen(value.dtype))
        whole, wide = self._twins[key]
        if whole.dtype != value.dtype:
            raise NotImplementedError("the bits of a value depend on its precision")
        twin = wide.as_strided(value.shape, value.stride(), value.storage_offset())
        twin = twin.conj() if value.is_conj() else twin
        return torch._neg_view(twin) if value.is_neg() else twin
