"""Executors in other processes, for settings that a library reads only when it is imported.

Each environment gets a fork server and one worker, so a death costs a fork and not an import.
"""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from neuri import gpu
from neuri.coverage import Collector, Numbering, Sites, SiteSet
from neuri.coverage.tracer import Tracer
from neuri.graph import find_arrays_in
from neuri.libraries.common.executor import Executor
from neuri.libraries.common.library import Library
from neuri.process import Channel, Death, Limits, Pool, Server, ServerLost, procfs
from neuri.stages.observation import Run

T = TypeVar("T")
_Key: TypeAlias = frozenset[tuple[str, str]]  # An environment.

# A worker is replaced after it has grown by so many bytes. Libraries cache a kernel for each shape,
# and a fuzzer seldom repeats one.
_MOST_GROWTH = 250 << 20


class Coverage(NamedTuple):
    """What a peer needs to tell which of a campaign's sites it reaches."""

    numbering: Numbering
    seen: SiteSet
    python_folders: Sequence[Path]


class Work(NamedTuple):
    sites: Sites  # Reached, and new to the campaign.
    seconds: float


class Peer:
    """The state of a peer's process."""

    def __init__(
        self,
        library: Library,
        cache: Path,
        array_folders: Sequence[Path],
        coverage: Coverage | None,
    ) -> None:
        for folder in array_folders:
            find_arrays_in(folder)
        self.noise: Iterator[Run] = iter(())  # The noisy runs of the current case.
        self.hits: list[Sites] = []
        self.collector = Collector(coverage.seen) if coverage else None
        if coverage and self.collector:
            # The tracer instruments modules as they are imported, so it comes first.
            self._tracer = Tracer(coverage.python_folders, self.collector)
        self.executor: Executor = library.executor(cache)
        if coverage and self.collector:
            coverage.numbering.arm(self.collector)
        self.first_size = 0

    @contextmanager
    def watching(self) -> Iterator[None]:
        """The sites that are reached inside go back with the answer."""
        if self.collector is None:
            yield
            return
        gpu.report_kernels(self.collector)
        self.collector.reopen(self.collector.take())
        with self._tracer.recording():
            yield
        gpu.report_kernels(self.collector)
        self.hits.append(self.collector.take())


@dataclass
class _Link:
    """The connection to the peer of one environment."""

    server: Server
    pool: Pool
    reported: list[Sites] = field(default_factory=list)  # Since the last `reopen`.
    open: list[Sites] = field(default_factory=list)  # To be reopened with the next question.
    forked: bool = False


class Peers:
    def __init__(
        self,
        library: Library,
        cache: Path,
        array_folders: Sequence[Path],
        coverage: Coverage | None = None,
    ) -> None:
        self._arguments = (library, cache, array_folders, coverage)
        self._links: dict[_Key, _Link] = {}
        self._sites: list[Sites] = []
        self._seconds = 0.0

    def close(self) -> None:
        while self._links:
            self._links.popitem()[1].server.close()

    def ask(
        self,
        environment: Mapping[str, str],
        question: Callable[[Peer, Any], T],
        item: object,
        seconds: float,
    ) -> T | Death:
        """Runs `question(peer, item)` in the process that started with these variables."""
        key = frozenset(environment.items())
        try:
            return self._ask(key, question, item, seconds)
        except ServerLost as loss:
            self._links.pop(key, None)
            loss.server.close()
            if not loss.killed:
                raise
        return self._ask(key, question, item, seconds)

    def _ask(
        self, key: _Key, question: Callable[[Peer, Any], T], item: object, seconds: float
    ) -> T | Death:
        room = gpu.Gpus.HOST_MEMORY if (gpu.VOTER_DEVICE, "cuda") in key else 0
        if key not in self._links:
            limits = Limits(Limits.memory + room)
            server = Server(Peer, *self._arguments, env=dict(key), limits=limits)
            server.ready()  # This raises if it cannot start, and then it is not kept.
            self._links[key] = _Link(server, Pool(server, 1))
        link = self._links[key]
        if not link.forked:
            link.server.call(_prepare_fork)
        [(_, reply)] = link.pool.map(_answer, [(question, item, link.open)], seconds)
        link.open = []
        link.forked = not isinstance(reply, Death) and reply.growth < _MOST_GROWTH + room // 2
        if not link.forked:
            link.pool.close()
        if isinstance(reply, Death):
            return reply
        link.reported += reply.hits
        self._sites += reply.hits
        self._seconds += reply.seconds
        answer: T = reply.answer
        return answer

    def take(self) -> Work:
        """What the peers have done since the last take."""
        work = Work(np.concatenate([np.empty(0, np.uint32), *self._sites]), self._seconds)
        self._sites, self._seconds = [], 0.0
        return work

    def reopen(self) -> None:
        """Makes the sites that were reported, and that no case has claimed, report again."""
        for link in self._links.values():
            link.open += link.reported
            link.reported = []


class _Reply(NamedTuple):
    answer: Any
    hits: list[Sites]
    seconds: float
    growth: int  # Bytes, since its first answer.


def _answer(peer: Peer, _: Channel, request: tuple[Callable[..., Any], Any, list[Sites]]) -> _Reply:
    question, item, unclaimed = request
    if peer.collector:
        for sites in unclaimed:
            peer.collector.reopen(sites)
    start, peer.hits = time.process_time(), []
    answer = question(peer, item)
    size, seconds = procfs.rss(os.getpid()), time.process_time() - start
    if not peer.first_size:  # The first answer pays for lazy imports, which say nothing of a case.
        peer.first_size, seconds = size, 0.0
    return _Reply(answer, peer.hits, seconds, size - peer.first_size)


def _prepare_fork(peer: Peer) -> None:
    if peer.collector:
        peer.collector.prepare_fork()
