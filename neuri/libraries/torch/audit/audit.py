"""Follows undefined values through a run.

Each byte of each storage has a shadow, which is zero or names the reason why the byte's value is
not promised. Views share shadows as they share memory. An elementwise operator passes taint on
element by element, and any other to all of its outputs. Overwriting an element ends its taint.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from neuri.libraries.common.taint import (
    CODES,
    BaseAudit,
    Reason,
    Taint,
    masks_by_reason,
    output_codes,
)
from neuri.libraries.torch.adapter import arrays
from neuri.libraries.torch.audit import undefined
from neuri.libraries.torch.audit.aten import Call, our_code
from neuri.libraries.torch.audit.reshapes import Reshapes
from neuri.stages.observation import Array

# The values of such an operator's operands decide its result's shape, or reach Python.
_STEERING = (torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output)


class Audit(BaseAudit, TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        # The storages and tensors are kept, so that no other takes over their identity.
        self._shadows: dict[int, tuple[Any, Array]] = {}
        self._from_overlapping: dict[int, Tensor] = {}
        self._reshapes = Reshapes()

    def undefined(self, tensor: Tensor) -> dict[str, Array]:
        return masks_by_reason(self._read(tensor))

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        with our_code(), np.errstate(all="ignore"):
            call = Call(operator, args, kwargs)
            sizes = [each.numel() for each in call.written]
            if undefined.reaches_outside(call):
                self._taint_control(CODES[Reason.OUTSIDE])
            inherited = [] if call.is_view else [self._read(each) for each in call.read]
            taints = [] if call.is_view else undefined.before(call)
        result = operator(*args, **kwargs)
        with our_code(), np.errstate(all="ignore"):
            outputs = call.outputs(result)
            if self._reshapes.is_ambiguous_write(call, outputs):
                self._taint_control(CODES[Reason.RESHAPED])
            if call.name in ("resize", "resize_as"):
                if outputs[0].numel() > sizes[0]:
                    self._write(outputs[0], np.uint8(CODES[Reason.UNINITIALISED]))
            elif call.is_view:
                self._note_view(call, outputs)
            else:
                self._propagate(call, outputs, inherited, taints)
        return result

    def _note_view(self, call: Call, outputs: list[Tensor]) -> None:
        base = call.read[0]
        if self._is_overlapping(base):
            self._from_overlapping.update({id(each): each for each in outputs})
        if call.name == "view" and outputs[0].dtype != base.dtype:
            values = arrays.to_array(base)
            if np.isnan(values).any():  # The bits of a NaN are not specified.
                self._write(
                    base, np.maximum(self._read(base), np.isnan(values) * CODES[Reason.SIGN])
                )
            if outputs[0].dtype == torch.bool and not np.isin(values, (0, 1)).all():
                self._taint_control(CODES[Reason.CAST])

    def _is_overlapping(self, tensor: Tensor) -> bool:
        return id(tensor) in self._from_overlapping or arrays.overlaps_itself(tensor)

    def _propagate(
        self, call: Call, outputs: list[Tensor], inherited: list[Array], taints: list[Taint]
    ) -> None:
        if any(map(self._is_overlapping, call.written)):
            self._taint_control(CODES[Reason.OVERLAP])
        taints += undefined.after(call, outputs)
        self._note(taints)
        for number, output in enumerate(outputs):
            shape = () if output.is_nested else tuple(output.shape)
            self._write(output, output_codes(shape, number, inherited, taints, call.elementwise))
        steers = call.name != "index" and any(tag in call.operator.tags for tag in _STEERING)
        masks = [codes for codes, each in zip(inherited, call.read, strict=True) if _is_mask(each)]
        for codes in inherited if steers else masks if call.name == "index" else ():
            self._taint_control(codes)

    def _read(self, tensor: Tensor) -> Array:
        if arrays.storage_key(tensor) and tensor.untyped_storage()._cdata in self._shadows:
            return np.asarray(self._shadow(tensor).max(-1))
        return np.zeros((), np.uint8)

    def _write(self, tensor: Tensor, codes: Any) -> None:
        if not arrays.is_plain(tensor):
            self._taint_control(codes)
        elif tensor.numel() and (codes.any() or tensor.untyped_storage()._cdata in self._shadows):
            self._shadow(tensor)[...] = codes[..., None]

    def _shadow(self, tensor: Tensor) -> Array:
        """The shadow of each byte of each element."""
        storage, size = tensor.untyped_storage(), tensor.element_size()
        shadow = self._shadows.get(storage._cdata, (None, np.zeros(0, np.uint8)))[1]
        if shadow.size < storage.nbytes():
            shadow = np.pad(shadow, (0, storage.nbytes() - shadow.size))
            self._shadows[storage._cdata] = storage, shadow
        # An axis of one element may have any stride, even one that overflows.
        steps = zip(tensor.shape, tensor.stride(), strict=True)
        strides = (*(stride * size * (extent > 1) for extent, stride in steps), 1)
        offset = tensor.storage_offset() * size
        return np.ndarray((*tensor.shape, size), np.uint8, shadow.data, offset, strides)


def _is_mask(tensor: Tensor) -> bool:
    return tensor.dtype in (torch.bool, torch.uint8)
