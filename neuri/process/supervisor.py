"""The first process of a fork server, which forks the server proper and cleans up after it.

It runs none of the library's code, so it is always free to notice that the coordinator is gone.
"""

import os
import shutil
import signal
from contextlib import suppress

from neuri.process import forking, procfs
from neuri.process.limits import adopt_orphans, die_with

# We poll for the coordinator's end. A parent-death signal would come when its *thread* ends.
_LOOK_SECONDS = 0.1
_WAKING_SIGNALS = {signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGCHLD}


def main(coordinator: int, control_fd: int) -> None:
    scratch, supervisor = os.getcwd(), os.getpid()
    adopt_orphans()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If inherited as ignored, `wait` would fail.
    signal.pthread_sigmask(signal.SIG_SETMASK, _WAKING_SIGNALS)
    server = os.fork()
    if server == 0:
        die_with(supervisor)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        forking.serve(control_fd)
    os.close(control_fd)
    code = _watch(coordinator, server)
    _kill_descendants()
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(code if code >= 0 else 128 - code)  # As a shell reports a signal.


def _watch(coordinator: int, server: int) -> int:
    """Returns when it is time to clean up, with the server's exit code if it ended by itself."""
    while os.getppid() == coordinator:
        woken = signal.sigtimedwait(_WAKING_SIGNALS, _LOOK_SECONDS)
        if woken and woken.si_signo != signal.SIGCHLD:
            break
        pid, status = os.waitpid(server, os.WNOHANG)
        if pid:
            return os.waitstatus_to_exitcode(status)
    return 0


def _kill_descendants() -> None:
    # Orphans become our children, so having no child means that nothing is left.
    with suppress(ChildProcessError):
        while True:
            for pid in procfs.descendants(os.getpid()):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            os.wait()
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
