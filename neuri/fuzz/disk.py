"""Stops a campaign in good order when a disk is full."""

import errno
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from neuri.errors import UserError
from neuri.fuzz.settings import Settings

_FOLDER_ROOM = 2 << 20
# A compiler that cannot write its files fails in ways that look like its own faults.
_COMPILER_ROOM = 200 << 20


def require_room(settings: Settings) -> None:
    needs = {settings.cache: _COMPILER_ROOM, Path(tempfile.gettempdir()): _COMPILER_ROOM}
    for folder, room in {**needs, settings.out: _FOLDER_ROOM}.items():
        if folder.exists() and shutil.disk_usage(folder).free < room:
            raise _full(folder)


@contextmanager
def explaining_full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise _full(folder) from error
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
            raise UserError(
                f"another program keeps the database in {folder} locked. Close it, and the same "
                "command will resume the campaign."
            ) from error
        # SQLite takes an exceeded quota for an error of input or output.
        if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise
        raise _full(folder) from error


def _full(folder: Path) -> UserError:
    return UserError(
        f"the disk of {folder} is full. Make room, and the same command will resume the campaign."
    )
