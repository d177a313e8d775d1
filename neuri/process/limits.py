"""What a worker may use, and the part of it that the kernel enforces."""

import functools
import os
import resource
import signal
import subprocess
from dataclasses import dataclass
from typing import Any

from neuri.process import procfs
from neuri.process.libc import prctl

# A C++ compiler reading a framework's headers needs a gigabyte or two, however small the case.
_CHILD_MEMORY = 8 << 30
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Limits:
    # Bytes that a worker may add to its size at the fork.
    memory: int = 2 << 30
    # The largest file that it may write. Precompiled headers reach several hundred megabytes.
    file_size: int = 1 << 30
    # A case that uses no CPU is a hang after this long, plus a multiple of its own limit.
    stall_seconds: float = 30.0


def _set_soft_limit(kind: int, value: int) -> None:
    """Hard limits stay, so that a worker's own fork servers can start afresh."""
    hard = resource.getrlimit(kind)[1]
    resource.setrlimit(kind, (value if hard == resource.RLIM_INFINITY else min(value, hard), hard))


def limit_server(limits: Limits) -> None:
    _set_soft_limit(resource.RLIMIT_CORE, 0)
    _set_soft_limit(resource.RLIMIT_FSIZE, limits.file_size)
    _set_soft_limit(resource.RLIMIT_DATA, resource.getrlimit(resource.RLIMIT_DATA)[1])


def limit_worker(limits: Limits) -> None:
    # Unlike RLIMIT_AS, this ignores address space that is only reserved, and mapped libraries.
    ceiling = procfs.data_size(os.getpid()) + limits.memory
    _set_soft_limit(resource.RLIMIT_DATA, ceiling)
    start_child = subprocess.Popen.__init__

    # Children inherit limits, and `subprocess` runs no at-fork hooks in which to change them.
    @functools.wraps(start_child)
    def start_roomy_child(*args: Any, **kwargs: Any) -> None:
        _set_soft_limit(resource.RLIMIT_DATA, max(ceiling, _CHILD_MEMORY))
        try:
            start_child(*args, **kwargs)
        finally:
            _set_soft_limit(resource.RLIMIT_DATA, ceiling)

    subprocess.Popen.__init__ = start_roomy_child  # type: ignore[method-assign]


def die_with(parent: int) -> None:
    prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def adopt_orphans() -> None:
    prctl(_PR_SET_CHILD_SUBREAPER, 1)
