"""Keeps a folder of results to one writer."""

import fcntl
import os
import time
from pathlib import Path
from typing import BinaryIO

from neuri.errors import UserError

_LOCK = "lock"
# `neuri status` holds the lock for an instant, to see whether anyone else does.
_ATTEMPTS = 5


def claim(root: Path, kind: str, marker: Path) -> BinaryIO:
    """Makes the folder if need be, and locks it until the returned file is closed.

    A folder that is not empty must have the `marker` file of its kind.
    """
    try:
        root.mkdir(parents=True, exist_ok=True)
        if not marker.exists() and set(os.listdir(root)) - {_LOCK}:
            raise UserError(f"{root} is not empty, and is not a {kind}. Choose another --out.")
        lock = (root / _LOCK).open("ab")
    except OSError as error:
        raise UserError(f"cannot use {root} for a {kind}: {error.strerror}") from error
    for _ in range(_ATTEMPTS):
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.05)
        else:
            return lock
    lock.close()
    raise UserError(f"another {kind} is running in {root}")


def is_claimed(root: Path) -> bool:
    try:
        with (root / _LOCK).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
