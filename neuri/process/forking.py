"""The inside of a fork server, and the first moments of its workers."""

import faulthandler
import gc
import os
import pickle
import select
import shutil
import signal
import socket
import tempfile
import traceback
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn

from neuri.errors import UserError
from neuri.process import _crash, procfs
from neuri.process.channel import Channel
from neuri.process.current_input import CurrentInput, Exit
from neuri.process.death import EXIT_OUT_OF_MEMORY, STACK_REQUEST
from neuri.process.handle import Done
from neuri.process.limits import Limits, adopt_orphans, die_with, limit_server, limit_worker
from neuri.process.link import Link, Raised

# Each request opens with one of these bytes. SPAWN carries the file descriptors of `_fork`.
CALL, SPAWN = b"c", b"s"
_SPAWN_FDS = 4
# A server that a worker starts puts its scratch folder inside the worker's, which is removed even
# if both are killed.
SCRATCH_VARIABLE = "_NEURI_SCRATCH"
_REPORTED_SIGNALS = (
    signal.SIGSEGV,
    signal.SIGBUS,
    signal.SIGFPE,
    signal.SIGILL,
    signal.SIGABRT,
    STACK_REQUEST,
)


@dataclass(frozen=True)
class _Child:
    end: socket.socket
    current: CurrentInput
    folder: str

    def close(self) -> None:
        self.current.close()
        self.end.close()


def serve(control_fd: int) -> NoReturn:
    """Answers the coordinator until it hangs up."""
    try:
        os.set_inheritable(control_fd, False)
        os.environ[SCRATCH_VARIABLE] = os.getcwd()
        faulthandler.enable()
        adopt_orphans()
        control = Link(socket.socket(fileno=control_fd))
        try:
            limits, setup, args = control.receive()
            limit_server(limits)
            server = _ForkServer(control, limits, setup(*args))
        except BaseException as error:
            control.send(Raised.of(_broken_package(error) or error))
        else:
            control.send(os.getpid())
            server.loop()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _broken_package(error: BaseException) -> UserError | None:
    """The error of set-up, if `error` was raised while another package was being imported."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if frame.f_code.co_name == "<module>" and package not in ("neuri", "__main__"):
            return UserError(f"{package} does not import: {type(error).__name__}: {error}")
    return None


class _ForkServer:
    def __init__(self, control: Link, limits: Limits, state: object) -> None:
        self._control = control
        self._limits = limits
        self._state = state
        self._scratch = os.getcwd()
        self._children: dict[int, _Child] = {}
        self._woken, self._wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.siginterrupt(signal.SIGCHLD, False)
        signal.set_wakeup_fd(self._wake, warn_on_full_buffer=False)
        gc.freeze()  # A worker's collector would otherwise touch, and so copy, every object.

    def loop(self) -> None:
        poller = select.poll()
        poller.register(self._control.socket, select.POLLIN)
        poller.register(self._woken, select.POLLIN)
        with suppress(EOFError, ConnectionError):
            while True:
                for fd, _ in poller.poll():
                    if fd == self._woken:
                        os.read(fd, 4096)
                        self._reap()
                    else:
                        self._answer()

    def _answer(self) -> None:
        kind, fds, _, _ = socket.recv_fds(self._control.socket, 1, _SPAWN_FDS)
        request = self._control.receive_bytes()
        try:
            # Unpickled before the fork, so that a function's module is imported only once.
            function, args = pickle.loads(request)
            if kind == SPAWN:
                self._control.send(self._fork(function, args, *fds))
            else:
                self._control.send(function(self._state, *args))
        except BaseException as error:
            self._control.send(Raised.of(error))
        finally:
            for fd in fds:
                os.close(fd)

    def _fork(
        self, function: Any, args: Any, end: int, current: int, log: int, report: int
    ) -> tuple[int, int]:
        folder = tempfile.mkdtemp(prefix="worker-", dir=self._scratch)
        child = _Child(socket.socket(fileno=os.dup(end)), CurrentInput(current), folder)
        server = os.getpid()
        rss = procfs.rss(server)
        pid = os.fork()
        if pid:
            self._children[pid] = child
            return pid, rss
        code = 1
        try:
            die_with(server)
            self._leave_server()
            for fd in (1, 2):
                os.dup2(log, fd)
            for fd in (end, current, log):
                os.close(fd)
            code = self._work(child, report, function, args)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(code)

    def _leave_server(self) -> None:
        os.setpgid(0, 0)
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.close(self._woken)
        os.close(self._wake)
        self._control.socket.close()
        for sibling in self._children.values():
            sibling.close()

    def _work(self, child: _Child, report: int, function: Any, args: Any) -> int:
        link = Link(child.end)
        try:
            os.chdir(child.folder)
            os.environ[SCRATCH_VARIABLE] = child.folder
            _report_crashes(report)
            limit_worker(self._limits)
            result = function(self._state, Channel(link, child.current), *args)
            link.send(Done(result))
        except MemoryError:
            traceback.print_exc()
            return EXIT_OUT_OF_MEMORY
        except SystemExit as error:
            return error.code if isinstance(error.code, int) else int(error.code is not None)
        except BaseException as error:
            link.send(Raised.of(error))
        return 0

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (reaped := os.wait4(-1, os.WNOHANG))[0]:
                pid, status, usage = reaped
                child = self._children.pop(pid, None)
                if child is None:
                    continue  # An adopted orphan.
                cpu_seconds = usage.ru_utime + usage.ru_stime + _kill_group(pid)
                code = os.waitstatus_to_exitcode(status)
                child.current.post_exit(Exit(code, cpu_seconds, usage.ru_maxrss * 1024))
                shutil.rmtree(child.folder, ignore_errors=True)
                child.end.shutdown(socket.SHUT_RDWR)  # Even if a stray fork still holds a copy.
                child.close()


def _kill_group(group: int) -> float:
    """Ends the processes that a dead worker left, and returns their CPU seconds."""
    seconds = 0.0
    with suppress(ProcessLookupError, ChildProcessError):
        os.killpg(group, signal.SIGKILL)
        while True:
            usage = os.wait4(-group, 0)[2]
            seconds += usage.ru_utime + usage.ru_stime
    return seconds


def _report_crashes(report: int) -> None:
    """Chains the native handler, then Python's, then death, in place of any that a library set."""
    os.set_inheritable(report, False)
    faulthandler.disable()
    for number in _REPORTED_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    faulthandler.enable(report, all_threads=False)
    faulthandler.register(STACK_REQUEST, report, all_threads=False, chain=True)
    _crash.install(report, STACK_REQUEST)
