"""The form of an error: how the wrong values relate to the right ones.

A form is a set of descriptions that fit every wrong element, such as `times 2`, `plus 1` or `zero`.
It is empty for most errors. Triage uses forms to tell two faults of one operator apart.
"""

import numpy as np

from neuri.oracle.compare import Difference
from neuri.stages.observation import Array, Observation, Role

# How closely a constant of two digits must fit. One random element does so once in about 300.
_FIT = 1e-4
LOST_VIEW = "copy"  # The form of a result that should share an input's storage, and does not.


def form_of(difference: Difference, expected: Observation, actual: Observation) -> frozenset[str]:
    if (other := difference.other) and other.role is Role.INPUT:
        return frozenset([LOST_VIEW] * ((difference.place, other) not in actual.aliases))
    if difference.law or difference.elements is None or not difference.elements.any():
        return frozenset()
    right, wrong = (run.values[difference.place].data for run in (expected, actual))
    right, wrong = (each[difference.elements].astype(np.complex128) for each in (right, wrong))
    is_whole = np.isfinite(wrong).all() and (right == right.round()).all()
    if is_whole and len(set(right)) < 2:  # Any two whole numbers differ by a round one.
        return frozenset()
    with np.errstate(all="ignore"):
        fits = {
            "zero": not wrong.any(),
            "non-finite": not np.isfinite(wrong).any(),
            "conjugate": right.imag.any() and np.allclose(wrong, right.conj(), _FIT, 0),
        }
        constants = {"plus": _constant(wrong - right), "times": _constant(wrong / right)}
    numbered = (f"{name} {value:g}" for name, value in constants.items() if value)
    return frozenset([*numbered, *(name for name, holds in fits.items() if holds)])


def conflict(first: frozenset[str], second: frozenset[str], exactly: bool = False) -> bool:
    """Whether both say something, and no description fits both.

    One wrong divisor gives `times 0.5` here and `times 0.75` there, so only `exactly` counts that.
    """
    if not exactly:
        first, second = (frozenset(x.partition(" ")[0] for x in each) for each in (first, second))
    return bool(first and second) and first.isdisjoint(second)


def _constant(values: Array) -> float | None:
    rounded = float(f"{values[0].real:.2g}")
    return rounded if np.isfinite(rounded) and np.allclose(values, rounded, _FIT, 0) else None
