"""Follows undefined values through a run.

An elementwise op passes taint on element by element. One that rearranges a tensor, as `Transpose`
does, moves the taint with the elements. Any other passes it to all of its outputs.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from neuri.libraries.common.laws import Guide
from neuri.libraries.common.taint import CODES, BaseAudit, Reason, output_codes
from neuri.libraries.tf.audit import kinds, undefined
from neuri.libraries.tf.audit.intercept import Op, is_inexact, is_numeric
from neuri.stages.observation import Array

_NONE = np.zeros((), np.uint8)


class Audit(BaseAudit):
    def __init__(self, guide: Guide | None = None) -> None:
        super().__init__(guide)
        self._codes: dict[int, tuple[Any, Array]] = {}  # The tensor is kept, and so is its id.
        self._makers: undefined.Makers = {}

    def __call__(self, op: Op) -> list[Any]:
        outputs = op.run()
        inherited = [self._read(each) for each in op.inputs]
        if op.name == "FusedBatchNormGrad":  # It is the reader that scratch outputs are made for.
            inherited = [_NONE if _is_scratch(codes) else codes for codes in inherited]
        self._check_control(op, inherited, outputs)
        if op.name in kinds.SHAPE_READERS:
            return outputs
        taints = undefined.taints(op, outputs, self._makers)
        self._note(taints)
        moved = self._moved(op, inherited)
        elementwise = op.name in kinds.ELEMENTWISE or op.full_name == "SelectV2"
        for number, output in enumerate(outputs):
            self._makers[id(output)] = op, output
            shape = tuple(output.shape) if 0 not in output.shape else ()
            codes = output_codes(shape, number, inherited, taints, elementwise)
            self._codes[id(output)] = output, moved[number] if moved else codes
            if output.dtype.is_bool and not output.shape.rank:  # Python may branch on it.
                self._taint_control(codes)
        return outputs

    def _moved(self, op: Op, inherited: list[Array]) -> list[Array]:
        """The codes of a rearranging op's outputs, by running it on its first operand's codes."""
        if op.name not in kinds.REARRANGING or not inherited[0].any():
            return []
        if any(codes.any() for codes in inherited[1:]) or op.full_name == "PadV2":
            return []
        codes = tf.constant(np.broadcast_to(inherited[0], op.inputs[0].shape).astype(np.int32))
        attribute = "Tparams" if op.name.startswith("Gather") else "T"
        outputs = op.run([codes, *op.inputs[1:]], **{attribute: tf.int32.as_datatype_enum})
        return [np.asarray(each.numpy()).astype(np.uint8) for each in outputs]

    def _check_control(self, op: Op, inherited: list[Array], outputs: list[Any]) -> None:
        """Taints the whole run if a tainted operand of the op is more than data to it."""
        followed = outputs and all(map(is_numeric, outputs)) and op.name not in kinds.STEERED
        for place, (tensor, codes) in enumerate(zip(op.inputs, inherited, strict=True)):
            is_data = is_inexact(tensor) or op.name in kinds.ELEMENTWISE
            is_data = is_data or (place == 0 and op.name in kinds.REARRANGING | kinds.SHAPE_READERS)
            if not (followed and is_data) or _is_scratch(codes):
                self._taint_control(codes)

    def _read(self, tensor: Any) -> Array:
        return self._codes.get(id(tensor), (None, _NONE))[1]


def _is_scratch(codes: Array) -> bool:
    return bool(codes.max(initial=0) == CODES[Reason.SCRATCH])
