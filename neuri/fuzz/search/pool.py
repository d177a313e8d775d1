"""COMET's pool of seeds. A fork server shares it with its workers, so it outlasts them."""

import mmap
import struct
import zlib
from random import Random

from neuri.fuzz.messages import Parent
from neuri.graph import Graph

SIZE = 50
_SLOT_BYTES = 1 << 17
_HEADER = struct.Struct("II")  # The text's length and checksum.


class SeedPool:
    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, SIZE * _SLOT_BYTES)
        self.seeds: list[Parent] = []  # They hold the first places until mutants evict them.

    def add(self, graph: Graph, lineage: str) -> None:
        """Takes a free place, or else evicts at random."""
        text = f"{graph.text()}# {lineage}".encode()
        if len(text) > _SLOT_BYTES - _HEADER.size:
            return
        place = used if (used := self._used()) < SIZE else graph.digest % SIZE
        entry = _HEADER.pack(len(text), zlib.crc32(text)) + text
        self._memory[place * _SLOT_BYTES : place * _SLOT_BYTES + len(entry)] = entry

    def draw(self, random: Random) -> Parent | None:
        """None if the pool is empty, or another worker is writing to the place drawn."""
        place = int(random.random() * self._used())
        length, checksum = _HEADER.unpack_from(self._memory, place * _SLOT_BYTES)
        if not length:
            return random.choice(self.seeds[place::SIZE]) if self.seeds else None
        start = place * _SLOT_BYTES + _HEADER.size
        text = self._memory[start : start + length]
        if zlib.crc32(text) != checksum:
            return None
        return Parent(Graph.parse(text), text.rpartition(b"\n# ")[2].decode())

    def _used(self) -> int:
        """Places fill up in order."""
        places = range(SIZE, min(len(self.seeds), SIZE), -1)
        filled = (n for n in places if _HEADER.unpack_from(self._memory, (n - 1) * _SLOT_BYTES)[0])
        return next(filled, places.stop)
