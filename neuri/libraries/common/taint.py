"""Why a library may promise no particular result, and how such taint passes from op to op.

An *audit* is an eager run that follows it. `empty` taints its elements, say, and so whatever is
computed from them. The oracle excuses any difference in such an element. But where a law limits the
result (see `laws`), an element is only marked as *chosen*, and must be one that the law allows.
"""

from dataclasses import replace
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from neuri.libraries.common.laws import Draw, Guide, Law, Outputs
from neuri.stages.observation import Array, Observation, Run, Use, Value


class Reason(StrEnum):
    NOT_FINITE = "computing with values that are not finite"
    EXTREME = "values near overflow"
    TIES = "ties or unspecified order"
    SIGN = "unspecified sign"
    UNSORTED = "search in unsorted values"
    CAST = "cast out of range"
    OVERFLOW = "signed overflow or oversized shift"
    DUPLICATES = "duplicate indices"
    OVERLAP = "overlapping write"
    RESHAPED = "a write after a reshape that may copy"
    OUTSIDE = "memory outside the tensor"
    RANDOM = "randomness"
    UNINITIALISED = "uninitialised memory"
    INTERPOLATION = "interpolation of integers"
    DOMAIN = "operands outside the documented domain"
    SCRATCH = "scratch output"  # Not even its shape is promised.
    TOLERATED = "arguments that eager mode merely tolerates"
    # Arithmetic made a NaN or an infinity, and another formula may make the other.
    EITHER = "not finite either way"


class Taint(NamedTuple):
    reason: Reason
    elements: Array | bool = True  # Broadcast to the outputs, if the call is elementwise.
    output: int | None = None  # None is all of them.
    operand: int | None = (
        None  # If given, `elements` are of this operand, and pass as its taint does.
    )


# An element's code is zero, or names the reason why its value is not promised. Of two codes, the
# higher excuses more.
CODES = {reason: code for code, reason in enumerate(Reason, 64)} | {Reason.EITHER: 1}
CHOSEN = {reason: code for code, reason in enumerate(Reason, 2)}
_REASONS = {code: str(reason) for reason, code in [*CODES.items(), *CHOSEN.items()]}
# The bits above these may hold the element's origin: see `Value.origins`. Only an operator that
# moves elements to fixed places may pass them on.
CODE_BITS = 0xFF
_ORIGIN_UNIT = CODE_BITS + 1
_MOST_ORIGINS = 2**31 // _ORIGIN_UNIT


class BaseAudit:
    """What an audit notes of a whole run. Each library has its own way to keep the codes.

    With a guide it is a replay, which makes other choices than eager mode does.
    """

    def __init__(self, guide: Guide | None = None) -> None:
        super().__init__()
        self.control_taints: list[str] = []
        self.met_not_finite = False
        self.uses: dict[Use, str] = {}
        self.guide = guide
        self._laws: list[tuple[int, Law]] = []
        self._origins = 1

    def annotated(self, value: Value, tensor: Any) -> Value:
        """The value of a tensor, or of a Python number, with what the audit knows of it."""
        read = np.asarray(self._read(tensor), np.int32)  # An empty tensor has a code too.
        codes = np.broadcast_to(read, value.data.shape)
        if not read.any() and not self._shape_code(tensor):
            return value
        own = codes & CODE_BITS
        found = {*np.unique(read & CODE_BITS).tolist(), self._shape_code(tensor)} - {0}
        return replace(
            value,
            undefined={_REASONS[code]: own == code for code in found if not is_chosen(code)},
            chosen={_REASONS[code]: own == code for code in found if is_chosen(code)},
            origins=codes // _ORIGIN_UNIT,
            unshaped=_REASONS.get(self._shape_code(tensor)),
        )

    def marked(self, run: Run) -> Run:
        """The audited run, with these notes."""
        if isinstance(run, Observation):
            run.control_taints, run.met_not_finite = self.control_taints, self.met_not_finite
            run.uses, run.laws = self.uses, self._laws
        return run

    def _read(self, tensor: Any) -> Array:
        """The codes of a tensor's elements, in a shape that broadcasts to its own."""
        raise NotImplementedError

    def _shape_code(self, tensor: Any) -> int:
        """The code of what decided the tensor's shape."""
        return 0

    def _obey(self, law: Law, reason: Reason, drawn: bool = False) -> tuple[Outputs, Outputs]:
        """The values to put in place of the law's outputs, if any, and codes to merge into theirs.

        `drawn` says that equal random numbers give equal outputs.
        """
        number = len(self._laws)
        self._laws.append((self._origins, law))
        if self.guide and self.guide.same_draws and drawn:
            return {}, {}
        if self.guide:
            return _replayed(law, reason, self.guide, number)
        codes = {}
        for output, free in law.free.items():
            codes[output] = np.asarray(free * np.int32(CHOSEN[reason]))
            origins = self._origins + np.arange(free.size).reshape(free.shape)
            self._origins += free.size
            if self._origins < _MOST_ORIGINS:
                codes[output] += origins * _ORIGIN_UNIT
        return {}, codes

    def _note(self, taints: list[Taint]) -> None:
        for taint in taints:
            # The results of such a call may have any shape, or no element to mark.
            if taint.reason is Reason.TOLERATED:
                self._note_use(Use.ARGUMENT, CODES[taint.reason])
                self._taint_control(CODES[taint.reason])
            self.met_not_finite |= taint.reason is Reason.NOT_FINITE and bool(
                np.any(taint.elements)
            )

    def _note_use(self, use: Use, codes: Array | int) -> None:
        """Values with these codes were put to a use in which other values might raise an error."""
        if code := strongest(codes):
            self.uses.setdefault(use, _REASONS[code])

    def _taint_control(self, codes: Array | int) -> None:
        """Excuses the whole run. It is for values whose consequences cannot be followed."""
        if code := strongest(codes):
            self.control_taints.append(_REASONS[code])
            self._note_use(Use.INDEX, code)
            self._note_use(Use.SHAPE, code)


def _replayed(law: Law, reason: Reason, guide: Guide, number: int) -> tuple[Outputs, Outputs]:
    shown = guide.shown.get(number, {})
    shapes = [{n: each.shape for n, each in side.items()} for side in (shown, law.outputs)]
    followed = law.follow(shown) if shapes[0] == shapes[1] else {}
    other = law.other(Draw(guide.run, number))
    code = np.int32(CODES[reason] if other is None else CHOSEN[reason])
    values, codes = {}, {}
    for output, eager in law.outputs.items():
        value, unseen = (other or {}).get(output, eager), law.free[output]
        if output in followed:
            unseen = unseen & np.ma.getmaskarray(followed[output])
            value = np.where(unseen, value, followed[output].data)
        values[output] = np.where(law.free[output], value, eager).astype(eager.dtype, order="C")
        codes[output] = np.asarray(unseen * code)
    return values, codes


def is_chosen(code: int) -> bool:
    return code in CHOSEN.values()


def strongest(codes: Array | int) -> int:
    """The highest code that lets a finite value differ, or else zero."""
    code = int(np.max(np.asarray(codes) & CODE_BITS, initial=0))
    return code if code > CODES[Reason.EITHER] else 0


def out_of_range(values: Array, limits: Any) -> Array:
    """Where doubles do not fit between `limits.min` and `limits.max`, as of an integer dtype."""
    return np.asarray(~((values >= float(limits.min)) & (values < float(limits.max) + 1)))


def output_codes(
    shape: tuple[int, ...],
    number: int,
    inherited: list[Array],
    taints: list[Taint],
    elementwise: bool,
) -> Array:
    """The codes of a call's output, from those of its operands and the call's own taints."""
    codes: Array = np.zeros(shape, np.uint8)
    for each in inherited:
        codes = _merged(codes, each & CODE_BITS, elementwise)
    for taint in taints:
        if taint.output in (None, number):
            own = np.asarray(taint.elements) * np.uint8(CODES[taint.reason])
            codes = _merged(codes, own, elementwise or taint.output is not None)
    return codes


def over_last_axes(batch: Array, shape: tuple[int, ...]) -> Array:
    """Each code over the last axes of an output. One that lacks the batch's axes is a stand-in."""
    if shape[: batch.ndim] != batch.shape:
        return np.full(shape, batch.max(initial=0))
    return np.broadcast_to(batch.reshape(batch.shape + (1,) * (len(shape) - batch.ndim)), shape)


def _merged(codes: Array, more: Array, by_element: bool) -> Array:
    fits = more.ndim <= codes.ndim and all(
        ours in (1, theirs)
        for ours, theirs in zip(more.shape[::-1], codes.shape[::-1], strict=False)
    )
    return np.asarray(np.maximum(codes, more if by_element and fits else more.max(initial=0)))
