"""Maps a function over items, where a death costs one item."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NoReturn, Self, TypeVar

from neuri.process.channel import Channel
from neuri.process.death import Death, was_killed
from neuri.process.handle import Worker, wait
from neuri.process.link import RemoteError
from neuri.process.server import Server

Item = TypeVar("Item")
T = TypeVar("T")


@dataclass(frozen=True)
class _Answer:
    result: Any


class Pool:
    """Up to `jobs` workers, spread over servers that hold equal states. It closes no server."""

    def __init__(self, servers: Server | Sequence[Server], jobs: int) -> None:
        if jobs < 1:
            raise ValueError("a pool needs at least one job")
        self._servers = [servers] if isinstance(servers, Server) else list(servers)
        self._workers: list[Worker | None] = [None] * jobs

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the workers. A later `map` forks new ones."""
        for worker in filter(None, self._workers):
            worker.kill()

    def map(
        self,
        function: Callable[[Any, Channel, Item], T],
        items: Iterable[Item],
        seconds: float | None,
    ) -> Iterator[tuple[Item, T | Death]]:
        """Yields each item with `function(state, channel, item)` or a Death, as they finish.

        Items are drawn only as workers fall idle. Workers serve many items, and many maps. An
        item whose worker is killed from outside gets one more try.
        """
        remaining = iter(items)
        busy: dict[Worker, Item] = {}
        retries: set[Worker] = set()

        def start(job: int, item: Item) -> Worker:
            worker = self._fit_worker(job)
            worker.send((function, item, seconds))
            busy[worker] = item
            return worker

        try:
            while True:
                idle = [job for job, worker in enumerate(self._workers) if worker not in busy]
                for job, item in zip(idle, islice(remaining, len(idle)), strict=False):
                    start(job, item)
                if not busy:
                    return
                for worker in wait(busy):
                    event = worker.receive()
                    if not isinstance(event, _Answer | Death):
                        raise RemoteError(f"{function} sent a message, which a mapped one may not")
                    item = busy.pop(worker)
                    if was_killed(event) and worker not in retries:
                        retries.add(start(self._workers.index(worker), item))
                        continue
                    retries.discard(worker)
                    yield item, event.result if isinstance(event, _Answer) else event
        finally:
            for worker in busy:
                worker.kill()

    def _fit_worker(self, job: int) -> Worker:
        worker = self._workers[job]
        # Replace a worker that died idle or passed a limit, or the next item would be blamed.
        if worker and not worker.closed and (wait([worker], 0) or worker.doomed):
            worker.kill()
        if worker is None or worker.closed:
            worker = self._workers[job] = self._servers[job % len(self._servers)].spawn(_serve)
        return worker


def _serve(state: object, channel: Channel) -> NoReturn:
    while True:
        function, item, seconds = channel.receive()
        with channel.task(seconds):
            answer = _Answer(function(state, channel, item))
        channel.send(answer)
