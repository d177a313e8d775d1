"""Counts the rewrites of a compiler that fire."""

import zlib
from collections.abc import Iterable
from math import isqrt

from neuri.campaign.search.shared import shared_array

_CELLS = 1 << 16


class Firings:
    """How often each rewrite of a compiler has fired. Many share all of their Python code."""

    def __init__(self) -> None:
        self._counts = shared_array(_CELLS)

    def note(self, fired: Iterable[str]) -> tuple[int, int]:
        """How many fired for the first time, and how many earn a reward: ever fewer with use."""
        cells = [zlib.crc32(name.encode()) % _CELLS for name in fired]
        self._counts[cells] += 1
        counts = [int(self._counts[cell]) for cell in cells]
        return counts.count(1), sum(isqrt(count) ** 2 == count for count in counts)
