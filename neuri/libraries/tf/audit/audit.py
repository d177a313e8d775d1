"""Follows undefined values through a run, and holds each op that leaves a choice to its law."""

from typing import Any

import numpy as np

from neuri.libraries.common.laws import Guide, Law
from neuri.libraries.common.taint import (
    CODE_BITS,
    CODES,
    BaseAudit,
    Reason,
    Taint,
    output_codes,
    strongest,
)
from neuri.libraries.tf.audit import flow, kinds, laws, undefined
from neuri.libraries.tf.audit.intercept import Op, doubles, is_inexact, is_numeric, tensor_like
from neuri.stages.observation import Array, Use

_NONE = np.zeros((), np.uint8)
# Where an op's own result is undefined for one of these reasons, so is its shape.
_UNSHAPED = (Reason.SCRATCH, Reason.TOLERATED)


class Audit(BaseAudit):
    def __init__(self, guide: Guide | None = None) -> None:
        super().__init__(guide)
        # By a tensor's id: the tensor, which keeps its id taken, its codes, and that of its shape.
        self._codes: dict[int, tuple[Any, Array, int]] = {}
        self._makers: undefined.Makers = {}
        self._has_weights = False  # An op of `kinds.WEIGHTED` has run.

    def __call__(self, op: Op) -> list[Any]:
        outputs = op.run()
        inherited = [self._read(each) for each in op.inputs]
        shapes = [self._shape_code(each) for each in op.inputs]
        if op.name == "FusedBatchNormGrad":  # It is the reader that scratch outputs are made for.
            for place in np.flatnonzero(np.equal(shapes, CODES[Reason.SCRATCH])):
                inherited[place], shapes[place] = _NONE, 0
        if not (outputs and all(map(is_numeric, outputs))):  # It wrote to a variable or a list.
            self._taint_control(max([0, *map(strongest, inherited), *shapes]))
            return outputs
        if op.name in kinds.SHAPE_READERS:
            inherited = [_NONE] * len(inherited)
        if (unread := kinds.SHAPE_OPERANDS.get(op.name)) is not None:
            inherited[unread] = _NONE
        shape = max([*shapes, self._steering(op, inherited)])
        if shape:
            self._note_use(Use.SHAPE, shape)

        if op.name in kinds.DIVISIONS and not doubles(op.inputs[1]).all():
            self._note_use(Use.DIVISOR, CODES[Reason.DOMAIN])  # TFLite refuses it for floats too.

        taints = undefined.before(op, self._makers)
        for taint in taints:
            if taint.operand is not None and taint.operand != unread:
                own = np.asarray(taint.elements) * np.uint8(CODES[taint.reason])
                inherited[taint.operand] = _merged(inherited[taint.operand], own)
        taints += undefined.after(op, outputs)
        # A scratch output may be uninitialised, so a NaN in it says nothing about the others.
        scratch = {taint.output for taint in taints if taint.reason is Reason.SCRATCH}
        clean = all(taint.output in scratch for taint in taints)
        clean = clean and not any(map(strongest, inherited))
        law, reason = laws.law_of(op, outputs, clean, self._is_ieee(op)) or (None, None)
        if law is laws.NO_LAW:
            taints += undefined.lawless(op)
        if op.name in laws.SUMMING:
            others = [taint for taint in taints if taint.reason is not Reason.DOMAIN]
            law = laws.bounded(op, outputs) if len(others) < len(taints) else laws.NO_LAW
            taints, reason = others, Reason.DOMAIN
        self._note_taints(taints, law, reason)

        # Moved codes would show only the last of several writes, and garbage where there is none.
        whole = reason is Reason.DUPLICATES and law is not laws.NO_LAW
        whole = whole or any(taint.reason is Reason.UNINITIALISED for taint in taints)
        passed = flow.passed_on(op, inherited, outputs, whole)
        values, chosen = self._obey(law, reason) if law and reason else ({}, {})
        own_taints = [taint for taint in taints if taint.operand is None]
        for number, output in enumerate(outputs):
            if number in values:
                output = outputs[number] = tensor_like(values[number], output.dtype)
            extents = tuple(output.shape) if 0 not in output.shape else ()
            own = output_codes(extents, number, [], own_taints, op.name in kinds.ELEMENTWISE)
            reasons = (t.reason for t in own_taints if t.output in (None, number))
            unshaped = max([shape, *(CODES[each] for each in reasons if each in _UNSHAPED)])
            codes = _merged(chosen.get(number, passed[number]), passed[number], own, unshaped)
            self._codes[id(output)] = output, codes, unshaped
            self._makers[id(output)] = op, output
        return outputs

    def read_by_python(self, tensor: Any) -> None:
        """A branch on a tainted condition may decide anything."""
        if tensor.dtype.is_bool and not tensor.shape.rank:
            self._note_use(Use.BRANCH, self._read(tensor))
            self._taint_control(self._read(tensor))

    def _is_ieee(self, op: Op) -> bool:
        """Only a replay knows the target. It must see every op, in order."""
        self._has_weights |= bool(kinds.WEIGHTED.search(op.name))
        may_fold = self._has_weights and op.name in ("Div", "Mul", "RealDiv")
        return self.guide is not None and not (self.guide.clamps or may_fold)

    def _steering(self, op: Op, inherited: list[Array]) -> int:
        """The code of the operands that decide the outputs' shapes. Notes how each one is used."""
        shape = 0
        for place, (tensor, codes) in enumerate(zip(op.inputs, inherited, strict=True)):
            if not (code := strongest(codes)):
                continue
            if op.name in kinds.DIVISIONS and place == 1 and tensor.dtype.is_integer:
                self._note_use(Use.DIVISOR, code)
            is_data = is_inexact(tensor) or op.name in kinds.ELEMENTWISE or op.name == "Select"
            is_data = is_data or (op.name in kinds.FOLLOWED and place in op.data_places)
            if not is_data and op.name != "OneHot":  # It takes any index.
                self._note_use(Use.INDEX, code)
            if op.name in kinds.STEERED or not (is_data or kinds.INDICES.get(op.name) == place):
                shape = max(shape, code)
        return shape

    def _note_taints(self, taints: list[Taint], law: Law | None, reason: Reason | None) -> None:
        # A tolerated call taints its own results and their shapes, and so not the whole run.
        if any(taint.reason is Reason.TOLERATED for taint in taints):
            self._note_use(Use.ARGUMENT, CODES[Reason.TOLERATED])
        self._note([taint for taint in taints if taint.reason is not Reason.TOLERATED])
        self.met_not_finite |= reason is Reason.NOT_FINITE and law is not laws.NO_LAW

    def _read(self, tensor: Any) -> Array:
        return self._codes.get(id(tensor), (None, _NONE, 0))[1]

    def _shape_code(self, tensor: Any) -> int:
        return self._codes.get(id(tensor), (None, _NONE, 0))[2]


def _merged(codes: Array, *others: Array | int) -> Array:
    """The highest code of each element, with the origins of the first."""
    merged = np.asarray(codes, np.int32)
    for each in others:
        highest = np.maximum(merged & CODE_BITS, np.asarray(each, np.int32) & CODE_BITS)
        merged = np.asarray(merged & ~CODE_BITS | highest)
    return merged
