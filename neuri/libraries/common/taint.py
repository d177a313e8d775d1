"""Why a library may promise no particular result, and how such taint passes from op to op."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from neuri.stages.observation import Array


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
REASONS = {code: str(reason) for reason, code in CODES.items()}


def hazards_among(taints: list[Taint]) -> list[str]:
    """Those that concern a whole call, whose results may have any shape, or no element to mark."""
    return [str(taint.reason) for taint in taints if taint.reason is Reason.TOLERATED]


def any_not_finite(taints: list[Taint]) -> bool:
    return any(each.reason is Reason.NOT_FINITE and np.any(each.elements) for each in taints)


def masks_by_reason(codes: Array) -> dict[str, Array]:
    return {REASONS[code]: np.asarray(codes == code) for code in np.unique(codes) if code}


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
