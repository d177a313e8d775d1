"""The SQLite database of a campaign folder, and its format version."""

import os
import sqlite3
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from neuri.errors import UserError
from neuri.store import lock
from neuri.store.snapshot import BUSY_SECONDS, JOURNALS, copy_database

FORMAT_VERSION = 1
_APPLICATION_ID = 0x4E455552  # "NEUR"

_SCHEMA = f"""
BEGIN;
CREATE TABLE state (key TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE entries (
    target TEXT NOT NULL, digest TEXT NOT NULL, lineage TEXT NOT NULL,
    cost REAL NOT NULL, stale INTEGER NOT NULL, sites BLOB NOT NULL, UNIQUE (target, digest)
);
CREATE TABLE culled (target TEXT NOT NULL, digest TEXT NOT NULL);
CREATE TABLE suspects (
    signature TEXT PRIMARY KEY, target TEXT NOT NULL, verdict TEXT NOT NULL,
    hits INTEGER NOT NULL, pending INTEGER NOT NULL, lineage TEXT NOT NULL
);
CREATE TABLE findings (
    id TEXT PRIMARY KEY, title TEXT NOT NULL, target TEXT NOT NULL, kind TEXT NOT NULL,
    valid INTEGER NOT NULL, reproducer TEXT NOT NULL, hits INTEGER NOT NULL,
    state TEXT NOT NULL, fixed_in TEXT, lineage TEXT NOT NULL, stale INTEGER NOT NULL
);
CREATE TABLE history (
    seconds REAL NOT NULL, cpu_seconds REAL NOT NULL, runs INTEGER NOT NULL,
    sites INTEGER NOT NULL, arcs INTEGER NOT NULL, findings INTEGER NOT NULL
);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
# The first release has no such table. It ignores it, so the format's version is the same.
_COMPARED = """
CREATE TABLE IF NOT EXISTS compared (
    target TEXT NOT NULL, digest TEXT NOT NULL, tried TEXT NOT NULL,
    compared INTEGER NOT NULL, finished INTEGER NOT NULL, sites BLOB NOT NULL
)
"""


class Database(sqlite3.Connection):
    def one(self, query: str, *arguments: object) -> Any:
        row = self.execute(query, arguments).fetchone()
        return row and row[0]


def open_database(path: Path, write: bool) -> Database:
    """With `write`, makes the tables if the folder is new. Without, gives a copy in memory."""
    lock_file = path.with_name(lock.LOCK)
    has_locks = lock.has_locks(lock_file if lock_file.exists() else path)
    try:
        if path.exists() and not path.stat().st_size:
            _require_new(path)  # Before SQLite, which deletes the journals of an empty database.
        # Without locks, the claim on the folder is what keeps other writers out.
        uri = path.as_uri() + ("" if has_locks else "?vfs=unix-none") if write else ":memory:"
        with ExitStack() as on_error:
            database = sqlite3.connect(uri, BUSY_SECONDS, factory=Database, uri=True)
            on_error.callback(database.close)
            if write:
                _prepare_to_write(database, path)
            else:
                copy_database(path, database, has_locks)
                if not _has_tables(database, path):
                    raise UserError(f"the campaign in {path.parent} has not begun")
            database.execute(_COMPARED)
            on_error.pop_all()
    except sqlite3.DatabaseError as error:
        raise UserError(f"cannot open {path}: {error}") from error
    except OSError as error:
        raise UserError(f"cannot open {path}: {error.strerror}") from error
    return database


def _prepare_to_write(database: Database, path: Path) -> None:
    """The journal is a rollback journal, as a WAL needs memory that NFS does not share."""
    # In this mode, a database that has a WAL opens without shared memory.
    database.execute("PRAGMA locking_mode = EXCLUSIVE")
    has_tables = _has_tables(database, path)
    if database.one("PRAGMA quick_check") != "ok":
        raise _damaged(path)
    database.execute("PRAGMA journal_mode = DELETE")
    if not has_tables:
        database.executescript(_SCHEMA)
    database.execute("PRAGMA locking_mode = NORMAL")
    database.one("PRAGMA user_version")  # The exclusive lock ends with the next read.
    database.execute("PRAGMA synchronous = NORMAL")
    # Readers are then kept out during a commit alone.
    database.execute("PRAGMA cache_spill = OFF")


def _has_tables(database: Database, path: Path) -> bool:
    """Raises UserError unless it is a campaign's database that we can read, or a new one."""
    if not database.one("SELECT count(*) FROM sqlite_master"):
        _require_new(path)
        return False
    if database.one("PRAGMA application_id") != _APPLICATION_ID:
        raise UserError(f"{path} is not the database of a campaign")
    if (version := database.one("PRAGMA user_version")) > FORMAT_VERSION:
        raise UserError(
            f"{path.parent} has campaign format {version}, and this neuri reads up to "
            f"{FORMAT_VERSION}. Upgrade neuri."
        )
    return True


def _require_new(path: Path) -> None:
    """A database without tables is a new campaign's only if nothing else is in the folder."""
    first = {lock.LOCK, lock.OWNER, *(path.name + suffix for suffix in ("", "-shm", *JOURNALS))}
    if set(os.listdir(path.parent)) - first:
        raise _damaged(path)


def _damaged(path: Path) -> UserError:
    return UserError(
        f"{path} is empty or damaged, so the campaign's files are left as they are. Restore it "
        f"from a backup, or start from its graphs: neuri mutate {path.parent} --out NEW"
    )
