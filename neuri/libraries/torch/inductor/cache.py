"""Inductor's files in the compile cache, which other processes, containers and hosts may share.

Process ids mean nothing across those, so whoever uses a folder holds a lock on a file in it.
"""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from neuri.errors import UnusableTarget
from neuri.files.locks import lock_if_supported

_LOCK = "in-use.lock"
# Each is about 150 MB. One version of torch needs four: one for batches, one for its own settings,
# and two for AOTInductor.
_KEPT_HEADERS = 6
# A folder younger than this is kept: it may not be locked yet, or only on another host.
_GRACE_SECONDS = 600


@contextmanager
def scratch_folder(cache: Path) -> Iterator[Path]:
    """A folder for one batch's kernels. Those that dead workers left are removed first."""
    home = cache / "batches"
    with _explained(cache):
        home.mkdir(parents=True, exist_ok=True)
        for folder in home.iterdir():
            _remove_if_abandoned(folder)
        ours = Path(tempfile.mkdtemp(dir=home))
        lock = _hold(ours)
    try:
        with lock:
            yield ours
    finally:
        shutil.rmtree(ours, ignore_errors=True)


def hold_headers(folder: Path) -> IO[str]:
    """Keeps the precompiled headers until the result is closed. If nobody uses any, old ones go."""
    with _explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with suppress(BlockingIOError), _alone_in(folder):
            for old in sorted(folder.glob("*.gch"), key=os.path.getmtime)[:-_KEPT_HEADERS]:
                old.unlink()
        return _hold(folder)


def _remove_if_abandoned(folder: Path) -> None:
    with suppress(OSError):  # It is in use, or another process has just removed it.
        if time.time() - folder.stat().st_mtime > _GRACE_SECONDS:
            with _alone_in(folder):
                shutil.rmtree(folder, ignore_errors=True)


def _hold(folder: Path) -> IO[str]:
    lock = (folder / _LOCK).open("a+")
    lock_if_supported(lock, fcntl.LOCK_SH)
    return lock


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Raises BlockingIOError if anyone holds the folder, or if there are no locks to tell."""
    with (folder / _LOCK).open("a+") as lock:
        if not lock_if_supported(lock, fcntl.LOCK_EX | fcntl.LOCK_NB):
            raise BlockingIOError
        yield


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnusableTarget(
            f"cannot build kernels in {folder}: {error.strerror}. "
            "Set NEURI_CACHE to a folder that you can write to."
        ) from error
