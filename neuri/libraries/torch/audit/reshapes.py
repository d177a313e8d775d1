"""Finds writes whose effect depends on whether a reshape made a copy.

Strides decide that, and an operator seldom promises those of its result. So after `a = x.t() + 1`,
a write to `a.reshape(-1)` may or may not change `a`.
"""

from itertools import accumulate
from operator import mul

import torch
from torch import Tensor

from neuri.libraries.torch.adapter.arrays import is_plain, storage_key
from neuri.libraries.torch.audit.aten import Call, names

# Their results are contiguous, whatever the strides of their operands.
_ROW_MAJOR = names("addmm baddbmm bmm mm")


class Reshapes:
    def __init__(self) -> None:
        # By storage. The tensors are kept, so that no other takes over their identity.
        self._from_strided: dict[object, list[Tensor]] = {}  # A result, and what it is a copy of.
        self._reshaped: dict[object, list[Tensor]] = {}  # The same, once it has been reshaped.
        self._unpromised: dict[object, Tensor] = {}  # Results that may have other strides.

    def ambiguously_written(self, call: Call, outputs: list[Tensor]) -> list[Tensor]:
        """The tensors that the call may or may not change. It must see every call, in order."""
        if call.name in ("view", "_unsafe_view") and _joins_axes(call.read[0], outputs[0]):
            made = self._from_strided.get(storage_key(call.read[0]), [])
            for each in made:
                self._reshaped.setdefault(storage_key(each), []).extend(made)
        elif not (call.is_view or call.name == "_unsafe_view"):
            self._note_results(call, list(filter(storage_key, outputs)))
        return [x for each in call.written for x in self._reshaped.get(storage_key(each), [])]

    def _note_results(self, call: Call, outputs: list[Tensor]) -> None:
        if call.name in _ROW_MAJOR:
            return
        inherited = any(storage_key(each) in self._unpromised for each in call.read)
        # A view of a tensor with promised strides has promised ones, so its reshape always copies.
        if (
            call.name == "clone"
            and call["memory_format"] == torch.contiguous_format
            and not inherited
        ):
            return
        strided = any(map(is_strided, call.read))
        for output in outputs:
            if call.written and output._base is not None:  # A view keeps its base's strides.
                continue
            if inherited or strided or is_strided(output):
                self._unpromised[storage_key(output)] = output
            if strided and not call.written:
                copied = call.read[:1] if call.name == "clone" else []
                self._from_strided[storage_key(output)] = [output, *copied]


def _joins_axes(base: Tensor, view: Tensor) -> bool:
    """Splitting an axis, or adding one of extent 1, never needs a copy."""
    if not is_plain(base):
        return False
    before, after = ({1, *accumulate(each.shape, mul)} for each in (base, view))
    return not before <= after


def is_strided(tensor: Tensor) -> bool:
    return is_plain(tensor) and not tensor.is_contiguous()
