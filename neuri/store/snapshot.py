"""Copies a campaign's database into memory, as it was at one commit.

A reader works on the copy, so that however long it takes, it never holds the campaign up.
"""

import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from neuri.errors import UserError

# How long a reader waits for a commit, and a commit for readers.
BUSY_SECONDS = 120.0
JOURNALS = ("-journal", "-wal")
_HEADER_BYTES = 28  # In a database, as far as its count of commits.
_WAL_FLAG = slice(18, 19), b"\x02"


def copy_database(path: Path, copy: sqlite3.Connection, has_locks: bool) -> None:
    place, flag = _WAL_FLAG
    # Opening a database in WAL mode needs shared memory, and writes files beside it.
    if has_locks and _header(path)[place] != flag:
        _back_up(path.as_uri(), copy)
        return
    with tempfile.TemporaryDirectory(prefix="neuri-snapshot-") as folder:
        _copy_files(path, Path(folder))
        _back_up(Path(folder, path.name).as_uri(), copy)


def _back_up(uri: str, copy: sqlite3.Connection) -> None:
    with closing(sqlite3.connect(uri, BUSY_SECONDS, uri=True)) as source:
        # `backup` would wait for the lock without a limit.
        source.execute("BEGIN").execute("SELECT count(*) FROM sqlite_master")
        source.backup(copy)


def _copy_files(path: Path, folder: Path) -> None:
    """With its journal, from which SQLite undoes a commit that was under way.

    A commit that begins or ends meanwhile changes a header, and then the copy is made again.
    """
    files = [path, *(path.with_name(path.name + suffix) for suffix in JOURNALS)]
    end = time.monotonic() + BUSY_SECONDS
    while time.monotonic() < end:
        before = list(map(_header, files))
        for file in files:
            try:
                shutil.copyfile(file, folder / file.name)
            except FileNotFoundError:
                (folder / file.name).unlink(missing_ok=True)
        if before == list(map(_header, files)):
            return
    raise UserError(f"{path} changes faster than it can be read. Try again when it has stopped.")


def _header(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(_HEADER_BYTES)
    except FileNotFoundError:
        return b""
