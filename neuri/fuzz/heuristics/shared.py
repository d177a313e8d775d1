"""Memory that a fork server shares with its workers."""

import math
import mmap
import zlib

import numpy as np
from numpy.typing import NDArray

# Names are hashed, and with this many cells few share one.
CELLS = 1 << 20


def shared_array(*shape: int) -> NDArray[np.float64]:
    """Zeros. Pages cost nothing until they are written to."""
    return np.frombuffer(mmap.mmap(-1, 8 * math.prod(shape)), np.float64).reshape(shape)


def cell_of(name: str) -> int:
    """The name's place in an array of `CELLS`."""
    return zlib.crc32(name.encode()) % CELLS


class SharedCounter:
    def __init__(self) -> None:
        self._counts = shared_array(CELLS)

    def add(self, name: str) -> int:
        """Counts the name once more, and returns its new count."""
        self._counts[cell_of(name)] += 1
        return int(self._counts[cell_of(name)])


class RecentDigests:
    """Remembers about the last four million graphs, so that none is run or counted twice."""

    _SIZE = 1 << 22

    def __init__(self) -> None:
        self._cells = memoryview(mmap.mmap(-1, 8 * self._SIZE)).cast("Q")

    def __contains__(self, digest: int) -> bool:
        return self._cells[digest % self._SIZE] == digest

    def add(self, digest: int) -> None:
        self._cells[digest % self._SIZE] = digest
