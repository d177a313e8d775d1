"""A taint code for each byte of each storage. Views share shadows as they share memory."""

from typing import Any

import numpy as np
from torch import Tensor

from neuri.libraries.common.taint import CODE_BITS
from neuri.libraries.torch.adapter import arrays
from neuri.stages.observation import Array


class Shadows:
    def __init__(self) -> None:
        # The storages are kept, so that no other takes over their identity.
        self._shadows: dict[int, tuple[Any, Array]] = {}

    def read(self, tensor: Tensor) -> Array:
        if self._shadows and self._has(tensor):
            return np.asarray(self._of_elements(tensor).max(-1))
        return np.zeros((), np.int32)

    def write(self, tensor: Tensor, codes: Array) -> None:
        if tensor.numel() and (codes.any() or self._has(tensor)):
            self._of_elements(tensor)[...] = codes[..., None]

    def taint_storage(self, tensor: Tensor, code: int) -> None:
        """Raises every byte of its storage to the code, and forgets their origins."""
        if arrays.storage_key(tensor) and (code or self._has(tensor)):
            shadow = self._of_storage(tensor)
            np.maximum(shadow & CODE_BITS, code, out=shadow)

    def _has(self, tensor: Tensor) -> bool:
        return bool(arrays.storage_key(tensor)) and tensor.untyped_storage()._cdata in self._shadows

    def _of_storage(self, tensor: Tensor) -> Array:
        storage = tensor.untyped_storage()
        shadow = self._shadows.get(storage._cdata, (None, np.zeros(0, np.int32)))[1]
        if shadow.size < storage.nbytes():
            shadow = np.pad(shadow, (0, storage.nbytes() - shadow.size))
            self._shadows[storage._cdata] = storage, shadow
        return shadow

    def _of_elements(self, tensor: Tensor) -> Array:
        shadow, size = self._of_storage(tensor), tensor.element_size()
        step = size * shadow.itemsize
        # An axis of one element may have any stride, even one that overflows.
        axes = zip(tensor.shape, tensor.stride(), strict=True)
        strides = (*(stride * step * (extent > 1) for extent, stride in axes), shadow.itemsize)
        offset = tensor.storage_offset() * step
        return np.ndarray((*tensor.shape, size), shadow.dtype, shadow.data, offset, strides)
