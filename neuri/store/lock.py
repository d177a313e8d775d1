"""Keeps a folder of results to one writer."""

import errno
import fcntl
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from neuri.errors import UserError
from neuri.files.locks import NO_LOCKS, lock_if_supported

LOCK = "lock"
# Where the file system has no locks, this file names the writer's process.
OWNER = "lock.owner"
# `neuri status` holds the lock for an instant, to see whether anyone else does.
_ATTEMPTS = 5


@contextmanager
def claim(root: Path, kind: str, marker: Path) -> Iterator[None]:
    """Makes the folder if need be, and keeps other writers out.

    A folder that is not empty must have the `marker` file of its kind.
    """
    with _explaining(root, kind):
        root.mkdir(parents=True, exist_ok=True)
        if not marker.exists() and set(os.listdir(root)) - {LOCK, OWNER}:
            raise UserError(f"{root} is not empty, and is not a {kind}. Choose another --out.")
        lock = (root / LOCK).open("ab")
    with lock:
        with _explaining(root, kind):
            if is_owned := not _lock(lock.fileno(), root, kind):
                _own(root, kind)
            elif _living_owner(root) is not None:  # On a machine that mounts it without locks.
                raise _owned(root, kind)
        try:
            yield
        finally:
            if is_owned:
                (root / OWNER).unlink(missing_ok=True)


def is_claimed(root: Path) -> bool:
    return _try_lock(root / LOCK) == errno.EAGAIN or _living_owner(root) is not None


def has_locks(file: Path) -> bool:
    """Whether the file's file system supports locks."""
    return _try_lock(file) not in NO_LOCKS


@contextmanager
def _explaining(root: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot use {root} for a {kind}: {error.strerror}") from error


def _try_lock(file: Path) -> int | None:
    """The error that asking for a shared lock gives."""
    try:
        with file.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno
    return None


def _lock(descriptor: int, root: Path, kind: str) -> bool:
    """False if the file system has no locks."""
    for _ in range(_ATTEMPTS):
        try:
            return lock_if_supported(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.05)
    raise UserError(f"another {kind} is running in {root}")


def _own(root: Path, kind: str) -> None:
    """Creating a file exclusively is atomic on network file systems too."""
    path = root / OWNER
    if path.exists() and _living_owner(root) is None:
        path.unlink(missing_ok=True)
    try:
        with path.open("x") as file:
            file.write(f"{os.getpid()} on {_machine()}")
    except FileExistsError:
        raise _owned(root, kind) from None


def _owned(root: Path, kind: str) -> UserError:
    return UserError(
        f"another {kind} is running in {root}, as process {_living_owner(root)}. Its file system "
        f"has no locks, so if that process has ended, delete {root / OWNER}."
    )


def _living_owner(root: Path) -> str | None:
    """The writer that the owner file names, unless it is known to have ended."""
    try:
        owner = (root / OWNER).read_text(errors="replace")
    except FileNotFoundError:
        return None
    pid, _, machine = owner.partition(" on ")
    return None if machine == _machine() and not Path("/proc", pid).exists() else owner


def _machine() -> str:
    """Containers may share a host's name, and still number their processes apart."""
    name = socket.gethostname()
    with suppress(OSError):
        name += f" ({os.readlink('/proc/self/ns/pid')})"
    return name
