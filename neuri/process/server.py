"""The coordinator's handle on a fork server."""

import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any, Self, TypeVar, cast

from neuri.process import procfs, sanitizers
from neuri.process.channel import Channel
from neuri.process.current_input import CurrentInput, create_input_file
from neuri.process.death import Death, was_killed
from neuri.process.forking import CALL, SCRATCH_VARIABLE, SPAWN
from neuri.process.handle import POLL_SECONDS, Connection, Done, Worker
from neuri.process.limits import Limits
from neuri.process.link import Link, Raised, RemoteError
from neuri.process.log import Log
from neuri.process.procfs import Usage
from neuri.process.watchdog import Watchdog

T = TypeVar("T")

_DEFAULT_ENVIRONMENT = {
    # A thread pool does not survive a fork.
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # A case may ask for threads, which would then spin while the next cases run.
    "OMP_WAIT_POLICY": "PASSIVE",
    # The order of a set of strings must not vary between runs of one seed.
    "PYTHONHASHSEED": "0",
    # Older versions of glibc write their abort messages to the terminal otherwise.
    "LIBC_FATAL_STDERR_": "1",
}
_BOOTSTRAP = """import sys
coordinator, control, *sys.path[:] = sys.argv[1:]
del sys.argv[1:]
from neuri.process.supervisor import main
main(int(coordinator), int(control))"""


class ServerLost(RemoteError):
    """A fork server has died, and its workers with it."""

    def __init__(self, server: "Server", status: int | None, output: str) -> None:
        super().__init__(f"the fork server died with status {status}:\n{output}")
        self.server = server
        # By a user, or by the kernel for want of memory: no fault of ours or the library's.
        self.killed = status in (-signal.SIGKILL, 128 + signal.SIGKILL)


class Server:
    """A process that holds `setup(*args)`, and forks workers from it. For use by one thread."""

    def __init__(
        self,
        setup: Callable[..., object],
        *args: object,
        env: Mapping[str, str] | None = None,
        limits: Limits | None = None,
    ) -> None:
        self.limits = limits or Limits()
        self.pid: int | None = None  # Known once ready.
        self._workers: list[Worker] = []
        self._final_cpu_seconds = 0.0
        ours, theirs = socket.socketpair()
        with theirs, ExitStack() as resources:
            self._link = Link(resources.enter_context(ours))
            self._link.send((self.limits, setup, args), block=False)
            self._log = Log()
            resources.callback(self._log.close)
            scratch = tempfile.mkdtemp(prefix="neuri-", dir=os.environ.get(SCRATCH_VARIABLE))
            resources.callback(shutil.rmtree, scratch, ignore_errors=True)
            arguments = [str(os.getpid()), str(theirs.fileno()), *map(os.path.abspath, sys.path)]
            self._supervisor = subprocess.Popen(
                [sys.executable, "-u", "-c", _BOOTSTRAP, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=self._log.fd,
                stderr=self._log.fd,
                cwd=scratch,
                env={**os.environ, **_DEFAULT_ENVIRONMENT, **sanitizers.options(), **(env or {})},
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def ready(self, timeout: float | None = None) -> bool:
        """Waits for `setup` to return, and raises what it raised."""
        self._check_open()
        if self.pid is None and self._await_reply(timeout):
            try:
                self.pid = self._reply()
            except Exception:
                self.close()
                raise
        return self.pid is not None

    def call(self, function: Callable[..., T], *args: object) -> T:
        """Runs `function(state, *args)` in the server, with no limit of time."""
        return cast(T, self._request(CALL, function, args))

    def spawn(self, function: Callable[..., object], *args: object) -> Worker:
        """Forks a worker that runs `function(state, channel, *args)`."""
        ours, theirs = socket.socketpair()
        with ExitStack() as resources, ExitStack() as passed:
            passed.enter_context(theirs)
            link = Link(resources.enter_context(ours))
            current_fd = create_input_file()
            passed.callback(os.close, current_fd)
            current, log, report = CurrentInput(current_fd), Log(), Log()
            for resource in (current, log, report):
                resources.callback(resource.close)
            fds = [theirs.fileno(), current_fd, log.fd, report.fd]
            pid, rss = self._request(SPAWN, function, args, fds)
            connection = Connection(link, current, log, report, resources.pop_all())
        worker = Worker(pid, connection, Watchdog(pid, current, self.limits, rss), self._lost)
        self._workers = [other for other in self._workers if not other.closed] + [worker]
        return worker

    def run(self, function: Callable[..., T], *args: object, seconds: float | None) -> T | Death:
        """Runs `function(state, channel, *args)` in a worker of its own. A kill costs one retry."""
        result = self._run(function, args, seconds)
        return self._run(function, args, seconds) if was_killed(result) else result

    def _run(self, function: Callable[..., T], args: object, seconds: float | None) -> T | Death:
        with self.spawn(_run_task, function, args, seconds) as worker:
            event = worker.receive()
        if isinstance(event, Done):
            return cast(T, event.result)
        if isinstance(event, Death):
            return event
        raise RemoteError(f"{function} sent a message, which only a spawned worker may do")

    def usage(self) -> Usage:
        """Of the server process alone; nothing until it is ready or once it is closed."""
        if self.pid is None:
            return Usage(0.0, 0)
        return Usage(procfs.own_cpu_seconds(self.pid), procfs.rss(self.pid))

    def total_cpu_seconds(self) -> float:
        """Of the server and all that it has started, living or dead. Final once closed."""
        if self._supervisor.returncode is not None:
            return self._final_cpu_seconds
        return procfs.tree_cpu_seconds(self._supervisor.pid)

    def close(self) -> None:
        """Ends the server and its workers at once, whatever they are doing."""
        if self._supervisor.returncode is None:
            os.kill(self._supervisor.pid, signal.SIGTERM)
            self._reap_supervisor()
        for worker in self._workers:
            worker.kill()
        self.pid = None
        self._resources.close()

    def _check_open(self) -> None:
        if self._supervisor.returncode is not None:
            raise ValueError("the fork server has ended")

    def _reap_supervisor(self) -> None:
        _, status, usage = os.wait4(self._supervisor.pid, 0)
        self._supervisor.returncode = os.waitstatus_to_exitcode(status)
        self._final_cpu_seconds = usage.ru_utime + usage.ru_stime

    def _request(self, kind: bytes, function: object, args: object, fds: Sequence[int] = ()) -> Any:
        # Pickled first: a failure after the opening byte would leave the server waiting.
        request = pickle.dumps((function, args), pickle.HIGHEST_PROTOCOL)
        self.ready()
        try:
            with suppress(ConnectionError):  # The reply will say that the server is gone.
                socket.send_fds(self._link.socket, [kind], fds)
            self._link.send_bytes(request)
            self._await_reply(None)
        except BaseException:
            self.close()  # After Ctrl-C, say, the next request would get this one's reply.
            raise
        return self._reply()

    def _await_reply(self, timeout: float | None) -> bool:
        start = time.monotonic()
        while True:
            self._log.trim()
            self._link.flush(block=timeout is None)
            left = POLL_SECONDS if timeout is None else start + timeout - time.monotonic()
            if self._link.readable(max(0, min(left, POLL_SECONDS))):
                return True
            if left <= 0:
                return False

    def _reply(self) -> Any:
        try:
            reply = self._link.receive()
        except EOFError:
            raise self._lost() from None
        if isinstance(reply, Raised):
            raise reply.exception()
        return reply

    def _lost(self) -> Exception:
        if self._supervisor.returncode is None:
            self._reap_supervisor()
        status = self._supervisor.returncode
        return ServerLost(self, status, self._log.tail())


def _run_task(
    state: object,
    channel: Channel,
    function: Callable[..., object],
    args: Sequence[object],
    seconds: float | None,
) -> object:
    with channel.task(seconds):
        return function(state, channel, *args)
