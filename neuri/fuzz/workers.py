"""A fork server with its workers, as the coordinator sees them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import TypeAlias

from neuri.fuzz.loop import Loop
from neuri.fuzz.messages import Config, Event, TimeSlice
from neuri.process import Limits, Server, Worker, self_test

# Caches, leaked traces and fragmentation only grow, and a new worker costs a few milliseconds. So
# a worker is replaced once it has grown this much since its first time slice.
_MOST_GROWTH = 400 << 20

# A library's events in order. A withdrawn one leaves None, so that readers keep their places.
EventLog: TypeAlias = list[Event | None]


@dataclass(eq=False)
class PooledWorker:
    process: Worker
    page: int  # Its page of the stats.
    read: int  # How much of the event log it has.
    charged: float = 0.0  # How much of its CPU time has been charged to a queue.
    first_rss: int = 0

    def has_outgrown(self, room: int) -> bool:
        rss = self.process.usage().rss
        self.first_rss = self.first_rss or rss
        return rss - self.first_rss > _MOST_GROWTH + room

    def charge(self) -> float:
        """Its CPU seconds since the last call."""
        before, self.charged = self.charged, self.process.usage().cpu_seconds
        return self.charged - before


class WorkerPool:
    def __init__(
        self, loop: type[Loop], config: Config, log: EventLog, warn: Callable[[str], None]
    ) -> None:
        self.config = config
        self.server: Server | None = None
        self.losses = 0  # Of its server, since it last finished a time slice.
        self._loop = loop
        self._log = log
        self._warn = warn
        self._read = 0  # How much of the event log the server has.
        self._tested = False
        self._room = config.library.gpus.HOST_MEMORY if config.library.gpus else 0
        self._workers: list[PooledWorker] = []
        self._idle: list[PooledWorker] = []
        self._retiring = False
        self._earlier_seconds = 0.0

    def start(self) -> None:
        self.server = Server(self._loop, self.config, limits=Limits(Limits.memory + self._room))

    @property
    def starting(self) -> bool:
        return self.server is not None and not self.server.ready(0)

    @property
    def takes_work(self) -> bool:
        return not self._retiring and not self.starting

    def assign(self, work: TimeSlice) -> PooledWorker:
        worker = self._idle.pop() if self._idle else self._spawn()
        worker.process.send(work._replace(events=self._events_since(worker.read)))
        worker.read = len(self._log)
        return worker

    def release(self, worker: PooledWorker) -> None:
        """Takes back a worker whose time slice is over, or which is dead."""
        self.losses = 0
        if worker.process.closed or worker.has_outgrown(self._room // 2):
            worker.process.kill()
            self._workers.remove(worker)
        else:
            self._idle.append(worker)
        if self._retiring:
            self.retire()

    def retire(self) -> None:
        """Closes the server once its workers are idle. The next one reads the event log afresh."""
        self._retiring = True
        if len(self._idle) == len(self._workers):
            self.close()

    def cpu_seconds(self) -> float:
        return self._earlier_seconds + (self.server.total_cpu_seconds() if self.server else 0.0)

    def close(self) -> None:
        """Ends the server and its workers. The pool can start again."""
        if self.server:
            self.server.close()
            self._earlier_seconds = self.cpu_seconds()
        self.server, self._read, self._retiring = None, 0, False
        self._workers, self._idle = [], []

    def _events_since(self, place: int) -> list[Event]:
        return [event for event in self._log[place:] if event is not None]

    def _spawn(self) -> PooledWorker:
        assert self.server is not None
        no_coverage = self.server.call(Loop.prepare_fork, self._events_since(self._read))
        self._read = len(self._log)
        if not self._tested:
            self._tested = True
            self_test(self.server)
            if no_coverage:
                self._warn(f"going on without native coverage: {no_coverage}")
        taken = {worker.page for worker in self._workers}
        page = next(number for number in count() if number not in taken)
        self._workers.append(PooledWorker(self.server.spawn(Loop.serve, page), page, self._read))
        return self._workers[-1]
