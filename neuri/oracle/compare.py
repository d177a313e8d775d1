"""Finds where two observations differ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from neuri.oracle.verdict import Kind
from neuri.stages.observation import Array, Observation, Place, Value
from neuri.stages.relation import Way

# (relative, absolute): the defaults of torch.testing.assert_close. Other dtypes must be equal.
_TOLERANCES = {
    "float8_e4m3fn": (0.125, 1e-5),
    "float8_e5m2": (0.25, 1e-5),
    "float16": (1e-3, 1e-5),
    "bfloat16": (1.6e-2, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "float64": (1e-7, 1e-7),
    "complex32": (1e-3, 1e-5),
    "complex64": (1.3e-6, 1e-5),
    "complex128": (1e-7, 1e-7),
}
_LONGEST_TEXT = 300  # Of a Python value in a message.


@dataclass(frozen=True, slots=True)
class Difference:
    kind: Kind
    place: Place
    other: Place | None = None  # For aliasing.
    elements: Array | None = None  # For values: a mask of those that differ.
    law: str = ""  # What those elements fail to be, if they break a law.


def tolerance(dtype: str) -> tuple[float, float] | None:
    return _TOLERANCES.get(dtype)


def near_overflow(dtype: str) -> float:
    """The size from which a value's square overflows float16, for that dtype, or else float32."""
    narrow = np.float16 if dtype in ("float16", "complex32") else np.float32
    return float(np.sqrt(np.finfo(narrow).max))


def distance(a: Array, b: Array) -> Array:
    """|a - b| by element: 0 between equal infinities and between NaNs, else never NaN."""
    if a.dtype.kind in "biu" and b.dtype.kind in "biu":
        return np.where(a == b, 0.0, np.inf)
    with np.errstate(all="ignore"):
        wide = np.complex128 if "c" in (a.dtype.kind, b.dtype.kind) else np.float64
        gap = np.abs(a.astype(wide) - b.astype(wide))
        same = (a == b) | (np.isnan(a) & np.isnan(b))
        return np.where(same, 0.0, np.where(np.isnan(gap), np.inf, gap))


def separation(a: Array, b: Array) -> Array:
    """As `distance`, but unequal integers are only as far apart as their values, and at least 1."""
    if a.dtype.kind in "biu" and b.dtype.kind in "biu":
        return np.where(a == b, 0.0, np.maximum(np.abs(a.astype(float) - b), 1.0))
    return distance(a, b)


def allowance(data: Array, relative: float, absolute: float) -> Array:
    with np.errstate(all="ignore"):
        size = np.abs(data.astype(np.complex128 if data.dtype.kind == "c" else np.float64))
        return np.asarray(absolute + relative * np.where(np.isfinite(size), size, 0.0))


def mismatches(expected: Value, actual: Value) -> Array:
    """The elements that differ by more than the default tolerance of the expected dtype."""
    limits = tolerance(expected.dtype)
    allowed = allowance(expected.data, *limits) if limits else 0.0
    return np.asarray(distance(expected.data, actual.data) > allowed)


def differences(expected: Observation, actual: Observation, dtypes: bool) -> Iterator[Difference]:
    """Every difference: types before values, which follow from them, and aliasing last."""
    alike = []
    for place, each in expected.values.items():  # Python's values decide which tensors there are.
        if each.text and each.text != actual.values.get(place, each).text:
            yield Difference(Kind.VALUE, place, elements=np.array(True))
    for place in {**expected.values, **actual.values}:
        ours, theirs = expected.values.get(place), actual.values.get(place)
        if ours is None or theirs is None or ours.data.shape != theirs.data.shape:
            yield Difference(Kind.SHAPE, place)
        elif dtypes and ours.dtype != theirs.dtype:
            yield Difference(Kind.DTYPE, place)
        elif not ours.text:
            alike.append((place, ours, theirs))
    for place, ours, theirs in alike:
        if ours.data.tobytes() != theirs.data.tobytes():
            elements = mismatches(ours, theirs)
            if elements.any():
                yield Difference(Kind.VALUE, place, elements=elements)
    for place, other in sorted(expected.aliases ^ actual.aliases):
        yield Difference(Kind.ALIASING, place, other)


def largest_gap(expected: Observation, actual: Observation) -> float:
    """The worst error, as a share of its tensor's largest element. A wrong type counts as 1."""
    largest = 0.0
    for difference in differences(expected, actual, dtypes=True):
        if difference.kind is Kind.VALUE:
            ours, theirs = (each.values[difference.place].data for each in (expected, actual))
            scale = np.max(allowance(ours, 1.0, 1e-30))
            largest = max(largest, min(float(distance(ours, theirs).max() / scale), 1.0))
        elif difference.kind is not Kind.ALIASING:
            return 1.0
    return largest


def describe(
    difference: Difference,
    expected: Observation,
    actual: Observation,
    ways: Sequence[Way] = (),
    subject: str = "",
) -> str:
    """The `ways` name the two sides of a relation, and `subject` the result that differs."""
    here, there = (f" by {ways[1].name}", f"by {ways[0].name}") if ways else ("", "in eager mode")
    place = difference.place
    if difference.other and difference.other.call < place.call:
        if (place, difference.other) in actual.aliases:
            return f"a later call changes {difference.other}, and in eager mode does not"
        return f"a later call leaves {difference.other} alone, and in eager mode changes it"
    if difference.kind is Kind.ALIASING:
        if (place, difference.other) in actual.aliases:
            return f"{place} shares storage with {difference.other}, and in eager mode does not"
        return f"{place} does not share storage with {difference.other}, and in eager mode does"
    ours, theirs = expected.values.get(place), actual.values.get(place)
    if ours is None or theirs is None or difference.elements is None:
        return f"{place} is {type_of(theirs)}{here}, and {there} {type_of(ours)}"
    if ours.text:
        after = f"after call {place.call + 1}, " if place.call else ""
        was = ours.text.partition(" is ")[2]
        return f"{after}{theirs.text[:_LONGEST_TEXT]}{here}, and {there} {was[:_LONGEST_TEXT]}"
    if subject not in ("", str(place)) and not ours.data.shape:
        return f"{subject} is {theirs.data!s}{here}, and {there} {ours.data!s}"
    worst, size = worst_element(difference, expected, actual), difference.elements.size
    return (
        f"{subject or place} differs in {difference.elements.sum()} of {size} elements: at "
        f"{list(worst)} it is {theirs.data[worst]!s}{here}, and {there} {ours.data[worst]!s}"
        + (f". It must be {difference.law}" if difference.law else "")
    )


def worst_element(
    difference: Difference, expected: Observation, actual: Observation
) -> tuple[int, ...]:
    """The index of the one that is furthest off. Empty unless a tensor has wrong values."""
    ours, theirs = (run.values.get(difference.place) for run in (expected, actual))
    if ours is None or theirs is None or difference.elements is None or ours.text:
        return ()
    gaps = np.where(difference.elements, distance(ours.data, theirs.data), -1.0)
    return tuple(int(i) for i in np.unravel_index(gaps.argmax(), gaps.shape))


def type_of(value: Value | None) -> str:
    return "missing" if value is None else f"{value.dtype}{list(value.data.shape)}"
