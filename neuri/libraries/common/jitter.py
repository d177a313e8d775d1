"""Rounding-sized noise, which makes a run give what another correct implementation might.

A stable algorithm gives nearly the right result for nearly the right operands, so each inexact
operator gets noise on both. Noise on the operands is what shows cancellation and ill conditioning.
"""

import math
from typing import Any

import numpy as np

from neuri.stages.observation import Array

# In units of a dtype's epsilon: rounding the result, and the error of computing it. 16-bit floats
# are computed in float32, so for them the first is what counts.
_STORAGE_ERROR = 1.5
_COMPUTING_ERROR = 8.0
_FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
# What is smaller than its error may come out as exactly zero, which noise would never hit. One run
# makes all such values zero. Other random runs do so for this share, and push the rest either way.
_VANISHING_RUN, _VANISHING_SHARE = 2, 0.25


class Jitter:
    """Runs 0 and 1 push every value up, and down. Later pairs are random, and mirror images.

    Values are doubles, and `epsilon` is that of the dtype in which they are stored.
    """

    def __init__(self, run: int) -> None:
        self._random = np.random.default_rng(run // 2)
        self._direction = -1.0 if run % 2 else 1.0
        self._one_way = run < 2
        self._all_vanish = run == _VANISHING_RUN

    def scaled(self, values: Array, epsilon: float, terms: float = 1) -> Array:
        """Each value with the relative error of a sum of so many terms."""
        # Errors of a long sum grow as a random walk does.
        growth = max(1.0, math.sqrt(terms) / 4)
        error = max(_STORAGE_ERROR * epsilon, growth * _computing_error(epsilon))
        noisy: Array = values * (1 + error * self._draw(values.shape))
        if values.dtype.kind == "c":
            noisy = noisy + 1j * error * values * self._draw(values.shape)
        return np.asarray(np.where(np.isfinite(values), noisy, values))

    def rounded(
        self, values: Array, limits: Any, operand_size: int, elementwise: bool, approximate: bool
    ) -> Array:
        """An inexact operator's result. `limits` is its dtype's `finfo`.

        An approximation, as of `sin`, also has an absolute error. That goes by 1 if the operator
        is elementwise, and else by its largest value.
        """
        epsilon = float(limits.eps)
        values = self.scaled(values, epsilon, 1 if elementwise else operand_size / values.size)
        if not approximate:
            return values
        sizes = np.abs(values)
        scale = 1.0 if elementwise else sizes[np.isfinite(sizes)].max(initial=0)
        floor = _computing_error(epsilon) * scale
        draw = self._draw(values.shape)
        noisy = values + floor * draw * (values != 0)
        vanishes = self._all_vanish | (np.abs(draw) < _VANISHING_SHARE)
        return np.asarray(np.where((sizes < floor) & vanishes, 0, noisy))

    def cancelled(self, values: Array, term: Array, epsilon: float) -> Array:
        """Each value, even a zero, with the error of a term that was added to make it."""
        sizes = np.broadcast_to(np.nan_to_num(term, posinf=0, neginf=0), values.shape)
        return np.asarray(values + self.scaled(sizes, epsilon) - sizes)

    def flushed(self, values: Array, tiny: float) -> Array:
        """The sign of a zero is seldom kept, and subnormal numbers may be flushed."""
        if values.dtype.kind == "c":  # Each part's sign picks a side of a branch cut.
            flushed = np.array(values)
            flushed.real = self.flushed(values.real, tiny)
            flushed.imag = self.flushed(values.imag, tiny)
            return flushed
        lost = (np.abs(values) < tiny) & (self._draw(values.shape) > 0)
        return np.asarray(np.where(lost, -0.0 * np.copysign(1, values), values))

    def _draw(self, shape: tuple[int, ...]) -> Array:
        share = np.ones(shape) if self._one_way else self._random.uniform(-1, 1, shape)
        return np.asarray(self._direction * share)


def _computing_error(epsilon: float) -> float:
    return _COMPUTING_ERROR * min(epsilon, _FLOAT32_EPSILON)
