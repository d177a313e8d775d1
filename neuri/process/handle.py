"""The coordinator's handle on a worker."""

import math
import os
import select
import signal
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any, Self

from neuri.process import procfs
from neuri.process.current_input import CurrentInput
from neuri.process.death import STACK_REQUEST, Breach, Death, explain
from neuri.process.link import Link, Raised
from neuri.process.log import Log
from neuri.process.procfs import Usage
from neuri.process.watchdog import Watchdog

POLL_SECONDS = 0.025
# How long a worker gets to write its stacks, which takes milliseconds unless it blocks the signal.
_STACK_SECONDS = 2.0
# How long `kill` waits for the final figures. Only a process stuck in the kernel takes so long.
_REAP_SECONDS = 2.0


@dataclass(frozen=True)
class Done:
    """The worker's function returned."""

    result: Any


@dataclass(frozen=True)
class Connection:
    """What the coordinator shares with one worker."""

    link: Link
    current: CurrentInput
    log: Log
    report: Log
    resources: ExitStack  # Closes the above.


class Worker:
    """Made by `Server.spawn`. It frees itself with its last event, or on `kill`."""

    def __init__(
        self,
        pid: int,
        connection: Connection,
        watchdog: Watchdog,
        server_lost: Callable[[], Exception],
    ) -> None:
        self.pid = pid
        self.closed = False
        self.peak_rss = 0  # Bytes, of the worker or its largest child. Known once closed.
        self._connection = connection
        self._watchdog = watchdog
        self._server_lost = server_lost
        self._breach: Breach | None = None
        self._kill_at = math.inf
        self._next_poll = 0.0
        self._cpu_seconds = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def fileno(self) -> int:
        """Readable when `receive` has something to return."""
        return self._connection.link.socket.fileno()

    @property
    def doomed(self) -> bool:
        """Whether it has passed a limit. Messages that it sent before still arrive."""
        return self._breach is not None

    @property
    def sending(self) -> bool:
        """Whether part of a message still waits for the worker to read."""
        return bool(self._connection.link.unsent)

    def send(self, message: object) -> None:
        """Never blocks, and never fails because the worker died: `receive` reports that."""
        if not self.closed:
            self._connection.link.send(message, block=False)

    def receive(self) -> Any:
        """The next message; the last event is a `Done`, a `Death` or an exception."""
        if self.closed:
            raise ValueError("the worker has ended")
        if not self._connection.link.readable():
            wait([self])
        try:
            event = self._connection.link.receive()
        except EOFError:
            return self._death()
        if isinstance(event, Done | Raised):
            self.kill()
        if isinstance(event, Raised):
            raise event.exception()
        return event

    def poll(self) -> None:
        """Enforces the limits. Cheap enough to call after every message."""
        if self.closed:
            return
        self._connection.link.flush(block=False)
        now = time.monotonic()
        if now < self._next_poll:
            return
        self._next_poll = now + POLL_SECONDS / 2
        self._connection.log.trim()
        if self._breach is None:
            self._breach = self._watchdog.breach()
            if self._breach:
                self._signal(STACK_REQUEST)
                self._kill_at = now + _STACK_SECONDS
        elif now > self._kill_at:
            self._signal(signal.SIGKILL)

    def usage(self) -> Usage:
        """CPU time, children included, and present size. The time is final once closed."""
        if self.closed:
            return Usage(self._cpu_seconds, 0)
        self._cpu_seconds = max(self._cpu_seconds, procfs.tree_cpu_seconds(self.pid))
        return Usage(self._cpu_seconds, procfs.rss(self.pid))

    def kill(self) -> None:
        """Ends the worker and its children, and drops its unread messages."""
        if self.closed:
            return
        self._signal(signal.SIGKILL)
        self._gone(_REAP_SECONDS)
        self._close()

    def _gone(self, timeout: float) -> bool:
        hangup = select.poll()
        hangup.register(self, select.POLLRDHUP)
        return bool(hangup.poll(timeout * 1000))

    def _signal(self, number: int) -> None:
        # Once the worker is reaped, or lost with its server, its pid may be another's.
        if not self._gone(0):
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def _death(self) -> Death:
        connection = self._connection
        try:
            # The server holds the worker's end of the socket until it has posted the exit.
            ended = connection.current.exit()
            if ended is None:
                raise self._server_lost()
            case = connection.current.case()
            return explain(
                ended.code, self._breach, case, connection.report.whole(), connection.log.tail()
            )
        finally:
            self._close()

    def _close(self) -> None:
        if ended := self._connection.current.exit():
            self._cpu_seconds = max(self._cpu_seconds, ended.cpu_seconds)
            self.peak_rss = ended.peak_rss
        self.closed = True
        self._connection.resources.close()


def wait(workers: Iterable[Worker], timeout: float | None = None) -> list[Worker]:
    """Enforces limits until some workers have an event to `receive`, or the time is up."""
    by_fd = {worker.fileno(): worker for worker in workers if not worker.closed}
    if not by_fd and timeout is None:
        return []
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    while True:
        poller = select.poll()
        for fd, worker in by_fd.items():
            worker.poll()
            poller.register(fd, select.POLLIN | (select.POLLOUT if worker.sending else 0))
        events = poller.poll(1000 * max(0, min(POLL_SECONDS, deadline - time.monotonic())))
        ready = [by_fd[fd] for fd, event in events if event != select.POLLOUT]
        if ready or time.monotonic() >= deadline:
            return ready
