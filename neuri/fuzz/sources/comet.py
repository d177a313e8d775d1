"""COMET's search, as the paper has it."""

import mmap
import struct
import zlib
from random import Random
from typing import Any

import numpy as np

from neuri._core import MUTATORS
from neuri.fuzz.heuristics.shared import shared_array
from neuri.fuzz.sources.base import Candidate, Candidates, Context, Parent, Source
from neuri.graph import Graph
from neuri.libraries.common.library import Backend

COMET_MUTATORS = MUTATORS.index("connect") + 1  # The paper's mutators come first.
_MOST_PLACES = 10
_P = 0.4
POOL_SIZE = 50
_SLOT_BYTES = 1 << 17
_HEADER = struct.Struct("II")  # The length and checksum of the text in a slot of the pool.


class CometSearch(Source):
    origins = tuple(MUTATORS[:COMET_MUTATORS])

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.pool = SeedPool()
        self._rewards, self._mutants = shared_array(2, COMET_MUTATORS)
        self._last = 0

    def candidates(self, random: Random) -> Candidates:
        mutator = self.context.mutator(random)
        while True:
            parent, kind = self.pool.draw(random), self.next_mutator(random)
            places = random.randint(1, _MOST_PLACES)
            mutant = parent and parent.mutant(mutator, kind, parent.graph, places)
            if mutant is None:
                self._mutants[kind] += 1  # Or a mutator that cannot act would keep the top score.
            yield mutant

    def next_mutator(self, random: Random) -> int:
        """Proposes any mutator but the last, and accepts it by the change in rank."""
        scores = ((1 + self._rewards) / (1 + self._mutants)).tolist()
        proposed = (self._last + random.randrange(1, COMET_MUTATORS)) % COMET_MUTATORS
        new, old = (
            sum(other > scores[each] for other in scores) for each in (proposed, self._last)
        )
        if random.random() < (1 - _P) ** (new - old):
            self._last = proposed
        return self._last

    def note_parent(self, parent: Parent, is_seed: bool) -> None:
        self.pool.seeds.append(parent._replace(place=None))

    def note_result(self, candidate: Candidate, new_sites: int, diverse: bool) -> None:
        if candidate.origin not in self.origins:
            return
        kind = self.origins.index(candidate.origin)
        self._mutants[kind] += 1
        self._rewards[kind] += (diverse + (new_sites > 0)) / 2
        if (diverse or new_sites) and not gives_nan(self.context.backend, candidate.graph):
            self.pool.add(candidate.graph, candidate.lineage)


class SeedPool:
    """COMET's pool of parents. It is in shared memory, so that it outlasts a worker."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, POOL_SIZE * _SLOT_BYTES)
        self.seeds: list[Parent] = []  # They hold the first places until mutants evict them.

    def add(self, graph: Graph, lineage: str) -> None:
        """Takes a free place, or else evicts at random."""
        text = f"{graph.text()}# {lineage}".encode()
        if len(text) > _SLOT_BYTES - _HEADER.size:
            return
        place = used if (used := self._used()) < POOL_SIZE else graph.digest % POOL_SIZE
        entry = _HEADER.pack(len(text), zlib.crc32(text)) + text
        self._memory[place * _SLOT_BYTES : place * _SLOT_BYTES + len(entry)] = entry

    def draw(self, random: Random) -> Parent | None:
        """None if the pool is empty, or another worker is writing to the place drawn."""
        place = int(random.random() * self._used())
        length, checksum = _HEADER.unpack_from(self._memory, place * _SLOT_BYTES)
        if not length:
            return random.choice(self.seeds[place::POOL_SIZE]) if self.seeds else None
        start = place * _SLOT_BYTES + _HEADER.size
        text = self._memory[start : start + length]
        if zlib.crc32(text) != checksum:
            return None
        return Parent(Graph.parse(text), text.rpartition(b"\n# ")[2].decode())

    def _used(self) -> int:
        """How many places are taken. They fill up in order."""
        places = range(POOL_SIZE, min(len(self.seeds), POOL_SIZE), -1)
        filled = (n for n in places if _HEADER.unpack_from(self._memory, (n - 1) * _SLOT_BYTES)[0])
        return next(filled, places.stop)


def gives_nan(backend: Backend, graph: Graph) -> bool:
    """Whether a result of the forward pass holds a NaN. True too if the library cannot say."""
    program = graph.program()
    try:
        values = [backend.tensor(source) for source in program.sources]
        for node in program.nodes:
            outputs = [*backend.call(node, values), *[None] * len(node.outputs)]
            values += outputs[: len(node.outputs)]
        return any(_any(values[index] != values[index]) for index in program.returns)
    except Exception as error:
        backend.classify(error)  # Raises it again if it is ours.
        return True


def _any(flags: Any) -> bool:
    return bool((flags if hasattr(flags, "any") else np.asarray(flags)).any())
