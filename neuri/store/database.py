"""The SQLite database of a campaign folder, and its format version."""

import os
import shutil
import sqlite3
from pathlib import Path
from typing import Any

from neuri.errors import UserError

FORMAT_VERSION = 1
_APPLICATION_ID = 0x4E455552  # "NEUR"

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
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


class Database(sqlite3.Connection):
    def one(self, query: str, *arguments: object) -> Any:
        row = self.execute(query, arguments).fetchone()
        return row and row[0]


def open_database(path: Path, write: bool) -> Database:
    """With `write`, makes the tables if there are none."""
    try:
        database = sqlite3.connect(path.as_uri() + _flags(path, write), factory=Database, uri=True)
        try:
            _prepare(database, path, write)
        except BaseException:
            database.close()
            raise
    except sqlite3.DatabaseError as error:
        raise UserError(f"cannot open {path}: {error}") from error
    return database


def _flags(path: Path, write: bool) -> str:
    """Even a reader makes files beside the database, unless it is told that nobody writes."""
    if write or path.with_name(f"{path.name}-wal").exists():
        return ""
    has_room = os.access(path.parent, os.W_OK) and shutil.disk_usage(path).free
    return "" if has_room else "?immutable=1"


def _prepare(database: Database, path: Path, write: bool) -> None:
    if not database.one("SELECT count(*) FROM sqlite_master"):
        if not write:
            raise UserError(f"the campaign in {path.parent} has not begun")
        database.executescript(_SCHEMA)
    elif database.one("PRAGMA application_id") != _APPLICATION_ID:
        raise UserError(f"{path} is not the database of a campaign")
    elif (version := database.one("PRAGMA user_version")) > FORMAT_VERSION:
        raise UserError(
            f"{path.parent} has campaign format {version}, and this neuri reads up to "
            f"{FORMAT_VERSION}. Upgrade neuri."
        )
    # Safe against the death of any process; a power cut may lose the last commits.
    database.execute("PRAGMA synchronous = NORMAL")
    database.execute(f"PRAGMA journal_size_limit = {8 << 20}")
