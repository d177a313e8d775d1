"""Why a library may promise no particular result, and how such taint passes from op to op.

An *audit* is an eager run that follows it. `argmax` of equal elements taints its index, say, and so
whatever is computed from that index. The oracle excuses a difference in a tainted element.
"""

from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from neuri.stages.observation import Array, Observation, Run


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


class Taint(NamedTuple):
    reason: Reason
    elements: Array | bool = True  # Broadcast to the outputs, if the call is elementwise.
    output: int | None = None  # None is all of them.


# An element's code is zero, or names the reason why its value is not promised.
CODES = {reason: code for code, reason in enumerate(Reason, 1)}
_REASONS = {code: str(reason) for reason, code in CODES.items()}


class BaseAudit:
    """What an audit notes of a whole run. Each library has its own way to keep the codes."""

    def __init__(self) -> None:
        super().__init__()
        self.control_taints: list[str] = []
        self.met_not_finite = False

    def marked(self, run: Run) -> Run:
        """The audited run, with these notes."""
        if isinstance(run, Observation):
            run.control_taints, run.met_not_finite = self.control_taints, self.met_not_finite
        return run

    def _note(self, taints: list[Taint]) -> None:
        for reason, elements, _ in taints:
            # The results of such a call may have any shape, or no element to mark.
            if reason is Reason.TOLERATED:
                self._taint_control(CODES[reason])
            self.met_not_finite |= reason is Reason.NOT_FINITE and bool(np.any(elements))

    def _taint_control(self, codes: Array | int) -> None:
        """For values that may decide a shape, an index or a branch, or that cannot be followed."""
        if code := int(np.max(codes, initial=0)):
            self.control_taints.append(_REASONS[code])


def out_of_range(values: Array, limits: Any) -> Array:
    """Where doubles do not fit between `limits.min` and `limits.max`, as of an integer dtype."""
    return np.asarray(~((values >= float(limits.min)) & (values < float(limits.max) + 1)))


def masks_by_reason(codes: Array) -> dict[str, Array]:
    return {_REASONS[code]: np.asarray(codes == code) for code in np.unique(codes) if code}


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
        codes = _merged(codes, each, elementwise)
    for taint in taints:
        if taint.output in (None, number):
            own = np.asarray(taint.elements) * np.uint8(CODES[taint.reason])
            codes = _merged(codes, own, elementwise or taint.output is not None)
    return codes


def _merged(codes: Array, more: Array, by_element: bool) -> Array:
    fits = more.ndim <= codes.ndim and all(
        ours in (1, theirs)
        for ours, theirs in zip(more.shape[::-1], codes.shape[::-1], strict=False)
    )
    return np.asarray(np.maximum(codes, more if by_element and fits else more.max(initial=0)))
