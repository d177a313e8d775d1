"""One library's stored corpus, and the coverage that it adds up to."""

import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from neuri.coverage import Numbering, Sites, SiteSet
from neuri.fuzz.memory import SharedMemory
from neuri.fuzz.minimise import Cull, Minimiser, reassign
from neuri.fuzz.uncompared import Uncompared
from neuri.graph import Graph, copy_arrays, lineage
from neuri.libraries.common.library import Library
from neuri.process import ServerLost
from neuri.store import Store
from neuri.store.changes import NO_SITES, Compared, Kept

# The eager corpus is culled at this size, and then whenever it has doubled.
FIRST_CULL = 25_000


def build_of(library: Library, numbering: Numbering) -> str:
    """Names the library's build. Site numbers and the states of findings hold for one build."""
    return f"{library.version()} {numbering.identity}"


class Corpus:
    def __init__(
        self,
        library: Library,
        numbering: Numbering,
        store: Store,
        memory: SharedMemory,
        warn: Callable[[str], None],
    ) -> None:
        self.library = library
        self.numbering = numbering
        self.version = library.version() or ""
        self.sizes: Counter[str] = Counter()
        self.culled: Counter[str] = Counter()  # In this run.
        self.cpu_seconds = 0.0  # Of culling.
        self.sites = memory.site_set(numbering.native_sites)  # Of the stored graphs.
        # Each loop's workers claim sites here, before the graph is stored. A site that only a
        # compiler has reached is new to the fast loop, whose corpus must reach it in eager mode.
        self.fast_sites = memory.site_set(numbering.native_sites)
        self.judged_sites = memory.site_set(numbering.native_sites)
        self.uncompared = Uncompared()
        self.compares: Callable[[Graph], bool] = lambda _: True  # Whether this run is to.
        self._compared_sites = memory.site_set(numbering.native_sites)
        self._compared: dict[int, Compared] = {}  # How far each eager entry has come.
        self._has_relations = bool(library.targets[library.eager].variants)
        self._store = store
        self._warn = warn
        self._eager = library.eager
        self._cullable: list[Graph] = []
        self._cull: Cull | None = None
        self._key = f"library {library.name}"
        build = build_of(library, numbering)
        # `records` is how many of the shipped records have been run.
        self.state: dict[str, Any] = {"build": build, "records": 0, "cull_at": FIRST_CULL}
        self.state |= store.get(self._key, {})
        self.state["files"] = [str(path) for path in numbering.files]
        if self.state["build"] != build:
            self._outdate()
            self.state |= {"build": build, "records": 0}

    def _outdate(self) -> None:
        name = self.library.name
        self._warn(f"{name} has changed, so the corpus and the findings are run again first")
        for target in (*self.library.targets, *self.library.missing_targets):
            self._store.entries.outdate(target)
            self._store.suspects.outdate(target)
            self._store.findings.outdate(target)

    def load(self) -> Iterator[Kept]:
        self._store.entries.sweep(self._eager)
        for target in self.library.targets:
            for change in self._store.entries.compared(target):
                self._count_compared(change)
            for kept in self._store.entries.of(target, lambda why: self._warn(f"lost {why}")):
                self._count(kept, True)
                if not kept.stale:  # A stale one is kept again once it has been replayed.
                    self.await_comparison(kept)
                yield kept

    def seen(self, target: str) -> SiteSet:
        return self.fast_sites if target == self._eager else self.judged_sites

    def add(self, kept: Kept) -> bool:
        """Stores the graph with its sites, and says whether the graph is new."""
        if kept.entry.origin == lineage.SEED:  # Any other graph has its arrays from a stored one.
            copy_arrays(kept.entry.graph, self._store.folder.arrays, mend=True)
        is_new = self._store.entries.add(*kept)
        self._count(kept, is_new)
        return is_new

    def await_comparison(self, kept: Kept) -> None:
        entry = kept.entry
        if entry.target == self._eager and self._has_relations and self.compares(entry.graph):
            self.uncompared.add(entry, len(kept.sites), self._compared.get(entry.graph.digest))

    def add_compared(self, progress: Compared) -> None:
        """A trap fires once, so a graph is credited only with the sites that it reached first."""
        if progress.compared:
            sites = self._store.entries.sites_of(progress.target, progress.digest)
            sites = self._compared_sites.claim(np.concatenate([progress.sites, sites]))
            progress = progress._replace(sites=sites)
        self._store.entries.mark_compared(progress)
        self._count_compared(progress)

    def _count_compared(self, progress: Compared) -> None:
        self._compared_sites.claim(progress.sites)
        if progress.target == self._eager:
            self._compared[progress.digest] = progress._replace(sites=NO_SITES)
            self.uncompared.note(progress)

    def _count(self, kept: Kept, is_new: bool) -> None:
        self.sites.claim(kept.sites)
        self.seen(kept.entry.target).claim(kept.sites)
        self.sizes[kept.entry.target] += is_new
        if is_new and kept.entry.target == self._eager and kept.entry.origin != lineage.SEED:
            self._cullable.append(kept.entry.graph)

    @property
    def own_sites(self) -> int:
        return self.sites.count_below(self.numbering.own_sites)

    @property
    def own_compared_sites(self) -> int:
        return self._compared_sites.count_below(self.numbering.own_sites)

    def save(self) -> None:
        self._store.put(self._key, self.state)

    @property
    def culling(self) -> bool:
        return self._cull is not None

    def start_cull(self) -> bool:
        """Starts a cull if one is due, and says whether it did."""
        if self._cull or len(self._cullable) < self.state["cull_at"] or not self.sites.native_count:
            return False
        minimiser = Minimiser(self.library, self.numbering, [self._store.folder.arrays])
        self._cull = Cull(minimiser, self._cullable)
        return True

    def finish_cull(self) -> set[int]:
        """If a cull has just ended, the digests of the eager entries that it dropped."""
        if self._cull is None or not self._cull.future.done():
            return set()
        cull, dropped = self._cull, set()
        self.close()
        if (error := cull.future.exception()) is None:
            stored = self._store.entries.sites(self._eager)
            owned = {digest: stored[digest] for digest in cull.digests}
            reassigned = reassign(owned, cull.future.result())
            needed = {graph.digest for graph in cull.future.result().sites}
            dropped = {digest for digest, sites in reassigned.items() if not len(sites)} - needed
            self._store.entries.cull(self._eager, dropped, reassigned)
            self._follow_cull(dropped, reassigned)
        elif isinstance(error, ServerLost) and error.killed:
            return set()
        elif path := self._store.add_bug("".join(traceback.format_exception(error)), None):
            self._warn(f"a bug in neuri stopped the culling of the corpus; see {path}")
        self._cullable = [graph for graph in self._cullable if graph.digest not in dropped]
        self.sizes[self._eager] -= len(dropped)
        self.culled[self._eager] += len(dropped)
        self.state["cull_at"] = max(FIRST_CULL, 2 * len(self._cullable))
        return dropped

    def _follow_cull(self, dropped: set[int], reassigned: dict[int, Sites]) -> None:
        """An entry that was compared may have gained the sites of one that was not."""
        for digest, sites in reassigned.items():
            progress = self._compared.get(digest)
            if digest in dropped:
                self.uncompared.remove(digest)
            elif progress and progress.compared and len(sites):
                self.add_compared(progress)

    def close(self) -> None:
        if self._cull:
            self.cpu_seconds += self._cull.close()
            self._cull = None
