"""Culls the corpus of a running campaign, beside its other work."""

from collections.abc import Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from threading import Event

import numpy as np

from neuri.coverage import Sites
from neuri.fuzz.minimise import Cover, Minimiser
from neuri.graph import Graph


class Cull:
    """One replay of a corpus, in another thread."""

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
