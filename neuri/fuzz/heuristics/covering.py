"""Counts which conditions of an operator have been tested together, as a covering array does.

Most faults need two or three conditions at once (Kuhn, Wallace and Gallo, 2004).
"""

import zlib
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuri.fuzz.heuristics.shared import shared_array

_BITS = 21
_MOST_SETTINGS, _MOST_OPERANDS = 12, 8  # The work grows with the cube of these.
# Every operator has the same dtypes and layouts, and shares most of the code for them.
_OPERANDS_ALONE = 0.3
_ODD = np.uint64(0x9E3779B97F4A7C15)


class Conditions(NamedTuple):
    subject: str  # An operator, or one after another.
    settings: tuple[str, ...]  # What is particular to it, such as `dim=last axis`.
    operands: tuple[str, ...] = ()  # Such as `x permuted`.


class Covering:
    def __init__(self) -> None:
        self._counts = shared_array(1 << _BITS)

    def novelty(self, tests: Iterable[Conditions]) -> float:
        """Many combinations earn a test more, but not in proportion, or convolutions would win."""
        gain = total = 0.0
        for each in tests:
            cells, weights = _cells(each)
            gain += float(weights @ (1 + self._counts[cells]) ** -2)
            total += weights.sum()
        return float(gain / total**0.75) if total else 0.0

    def add(self, tests: Iterable[Conditions]) -> None:
        for each in tests:
            self._counts[_cells(each)[0]] += 1


@lru_cache(maxsize=256)
def _cells(test: Conditions) -> tuple[NDArray[np.uint64], NDArray[np.float64]]:
    settings, operands = test.settings[:_MOST_SETTINGS], test.operands[:_MOST_OPERANDS]
    places, weights = _combinations(len(settings), len(operands))
    codes = np.array([0, *map(_code, settings), *map(_code, operands)], np.uint64)
    sums = codes[places].sum(1) + np.uint64(_code(test.subject))
    return sums * _ODD >> np.uint64(64 - _BITS), weights


@lru_cache(maxsize=1 << 14)
def _code(text: str) -> int:
    """A product, since sums of checksums of like texts collide."""
    return zlib.crc32(text.encode()) * zlib.crc32(text[::-1].encode()) >> 3


@cache
def _combinations(settings: int, operands: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Each of up to two conditions, and each of three that has two settings. 0 stands for none."""
    own, shared = range(1, settings + 1), range(settings + 1, settings + operands + 1)
    found = [(0, 0, 0), *((0, 0, each) for each in [*own, *shared])]
    found += [(0, *pair) for pair in [*combinations(own, 2), *product(own, shared)]]
    found += combinations(own, 3)
    found += [(*pair, each) for pair in combinations(own, 2) for each in shared]
    plain = [(0, *pair) for pair in combinations(shared, 2)]
    return np.array(found + plain), np.array([1.0] * len(found) + [_OPERANDS_ALONE] * len(plain))
