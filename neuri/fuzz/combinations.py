"""Makes sites of what a compiler's arcs cannot show, such as an operator with a layout."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from neuri.coverage import Sites
from neuri.coverage._native import KERNEL_SITES, PYTHON_SITES
from neuri.libraries.common.library import Library
from neuri.stages.target import Target

# For measuring what they earn: without them, only code counts.
ENABLED = True
# There are far more combinations than branches, so this many are worth one site of code.
_PER_SITE = 4


class Combinations:
    def __init__(self, library: Library, targets: Iterable[Target], native_sites: int) -> None:
        self._first = native_sites + PYTHON_SITES
        self._is_on = ENABLED and library.has_combinations
        stages = [each.stages[-1] for each in targets] if self._is_on else []
        self._takers = set(filter(None, (each.watch_combinations() for each in stages)))

    def take(self) -> Iterator[str]:
        """What has been noted since the last call. It costs nothing unless it is read."""
        return chain(*(take() for take in self._takers))

    def sites(self, target: str, names: Iterable[str]) -> Sites:
        """Each target has its own, as each has its own faults."""
        hashes = {zlib.crc32(f"{target} {name}".encode()) % KERNEL_SITES for name in names}
        return np.array([self._first + each for each in hashes], np.uint32)

    def worth(self, sites: Sites) -> int:
        """Of new sites of any kind, in sites of code."""
        combinations = int((sites >= self._first).sum()) if self._is_on else 0
        return len(sites) - combinations + combinations // _PER_SITE
