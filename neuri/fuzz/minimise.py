"""Finds few graphs that reach all the native sites that many do, for `cmin` and for culling."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from pathlib import Path
from threading import Event
from typing import NamedTuple, Self

import numpy as np

from neuri.coverage import Collector, Numbering, Sites, SiteSet
from neuri.errors import UserError
from neuri.fuzz.memory import SharedMemory
from neuri.graph import Graph, find_arrays_in
from neuri.graph.outcome import Outcome
from neuri.libraries.common.library import Backend, Library
from neuri.process import POLL_SECONDS, Channel, Death, Pool, Server

# CPU seconds for one graph. The first few trap at tens of thousands of sites.
_SECONDS = 60.0
_MOST_PASSES = 5
# A pass that keeps this share of its graphs is the last.
_SETTLED = 0.99


class Cover(NamedTuple):
    sites: dict[Graph, Sites]  # Each site is with one of the graphs that reach it.
    failed: int  # Graphs that did not run, and so reach nothing.


class Minimiser:
    """A trap fires once, so a pass over the graphs shows only which of them reach a site *first*.

    Those are kept, and the next pass takes them in the opposite order. Learning all the sites of
    each graph would allow a greedy cover, at a hundred times the cost.
    """

    def __init__(self, library: Library, numbering: Numbering, arrays: Sequence[Path]) -> None:
        self._native_sites = numbering.native_sites
        self._memory = SharedMemory()
        unused = self._memory.site_set(numbering.native_sites)
        folders = [folder.resolve() for folder in arrays]
        self._server = Server(_arm, library, numbering, unused, folders)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._server.close()
        self._memory.close()

    def cpu_seconds(self) -> float:
        return self._server.total_cpu_seconds()

    def cover(self, graphs: Sequence[Graph], step: Callable[[], None]) -> Cover:
        """Earlier graphs are preferred. `step` is called often, and may raise to end the work."""
        while not self._server.ready(POLL_SECONDS):
            step()
        cover = self._pass(graphs, step)
        failed, before = cover.failed, len(graphs) + 1
        for _ in range(_MOST_PASSES - 1):
            if len(cover.sites) >= _SETTLED * before:
                break
            earlier, before = cover.sites, len(cover.sites)
            cover = self._pass(list(reversed(earlier)), step)
            cover.sites.update(_with_lost_sites(cover.sites, earlier, self._native_sites))
        return Cover(cover.sites, failed)

    def _pass(self, graphs: Sequence[Graph], step: Callable[[], None]) -> Cover:
        # A new worker, after a death, reports every site again.
        reached = np.zeros(self._native_sites, bool)
        firsts, failed = {}, 0
        with Pool(self._server, 1) as pool:
            for graph, sites in pool.map(_reach, graphs, _SECONDS):
                step()
                if sites is None or isinstance(sites, Death):
                    failed += 1
                elif len(new := sites[~reached[sites]]):
                    reached[new] = True
                    firsts[graph] = new
        return Cover(firsts, failed)


class Cull:
    """Minimises the corpus of a running campaign, in another thread."""

    def __init__(self, minimiser: Minimiser, graphs: list[Graph]) -> None:
        self.digests = {graph.digest for graph in graphs}
        self._minimiser = minimiser
        self._stopped = Event()
        self._thread = ThreadPoolExecutor(1, "cull")
        # A later graph often reaches the sites of its ancestors as well.
        self.future: Future[Cover] = self._thread.submit(minimiser.cover, graphs[::-1], self._step)

    def close(self) -> float:
        """Stops the replay, and returns the CPU seconds that it took."""
        self._stopped.set()
        self._thread.shutdown()
        self._minimiser.close()
        return self._minimiser.cpu_seconds()

    def _step(self) -> None:
        if self._stopped.is_set():
            raise CancelledError


def reassign(owned: Mapping[int, Sites], cover: Cover) -> dict[int, Sites]:
    """Moves the entries' sites to the graphs of the cover. An entry with none left can go.

    A site that the replay did not reach stays where it is, so the corpus loses no site.
    """
    everything = np.concatenate(list(owned.values()))
    unclaimed = np.zeros(int(everything.max(initial=0)) + 1, bool)
    unclaimed[everything] = True
    gained = {}
    for graph, sites in cover.sites.items():
        known = sites[sites < len(unclaimed)]
        gained[graph.digest] = known[unclaimed[known]]
        unclaimed[known] = False
    return {
        digest: np.concatenate([gained.get(digest, sites[:0]), sites[unclaimed[sites]]])
        for digest, sites in owned.items()
    }


def _with_lost_sites(
    now: dict[Graph, Sites], earlier: dict[Graph, Sites], native_sites: int
) -> Iterator[tuple[Graph, Sites]]:
    """Some sites are reached only after certain other graphs. Their graphs stay."""
    reached = np.zeros(native_sites, bool)
    for sites in now.values():
        reached[sites] = True
    for graph, sites in earlier.items():
        if len(lost := sites[~reached[sites]]):
            yield graph, np.concatenate([now.get(graph, lost[:0]), lost])


def _arm(
    library: Library, numbering: Numbering, unused: SiteSet, folders: list[Path]
) -> tuple[Backend, Collector]:
    for folder in folders:
        find_arrays_in(folder)
    backend, collector = library.load(), Collector(unused)
    backend.preload()
    if reason := numbering.arm(collector):
        raise UserError(f"native coverage is unavailable: {reason}")
    return backend, collector


def _reach(state: tuple[Backend, Collector], _: Channel, graph: Graph) -> Sites | None:
    backend, collector = state
    try:
        valid = backend.run(graph).outcome is Outcome.VALID
    except UserError:
        valid = False
    sites = collector.take()
    if not valid:
        collector.rearm(sites)
    return sites if valid else None
