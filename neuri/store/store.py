"""Reads and writes a campaign folder.

A file is written before the row that names it is committed, and the status is committed with the
rows that it counts. So whatever ends a campaign, all that `neuri status` has shown is there.
"""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, astuple, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from neuri.coverage import Sites
from neuri.errors import UserError
from neuri.graph import SUFFIX, Graph, find_arrays_in, read_graph
from neuri.store.folder import Folder
from neuri.store.records import Entry, FindingRecord, Status, SuspectRecord

FORMAT_VERSION = 1
_APPLICATION_ID = 0x4E455552  # "NEUR"
_SITE = np.dtype("<u4")
_CASE = f"case{SUFFIX}"

_SCHEMA = f"""
BEGIN;
CREATE TABLE state (key TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE entries (
    target TEXT NOT NULL, digest TEXT NOT NULL, origin TEXT NOT NULL, parent TEXT,
    cost REAL NOT NULL, sites BLOB NOT NULL, UNIQUE (target, digest)
);
CREATE TABLE suspects (
    signature TEXT PRIMARY KEY, target TEXT NOT NULL, verdict TEXT NOT NULL,
    hits INTEGER NOT NULL, pending INTEGER NOT NULL
);
CREATE TABLE findings (
    id TEXT PRIMARY KEY, title TEXT NOT NULL, target TEXT NOT NULL, kind TEXT NOT NULL,
    valid INTEGER NOT NULL, reproducer TEXT NOT NULL, hits INTEGER NOT NULL
);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Store:
    def __init__(self, root: Path, *, write: bool = False) -> None:
        """With `write`, makes the campaign if there is none, and keeps other writers out."""
        self.folder = Folder(root.resolve())
        with ExitStack() as resources:
            if write:
                resources.enter_context(self.folder.claim())
            elif not self.folder.database.is_file():
                raise UserError(f"{root} is not a campaign: it has no {self.folder.database.name}")
            try:
                self._database = sqlite3.connect(self.folder.database)
                resources.callback(self._database.close)
                self._prepare(write)
            except sqlite3.DatabaseError as error:
                raise UserError(f"cannot open {self.folder.database}: {error}") from error
            self._resources = resources.pop_all()
        find_arrays_in(self.folder.arrays)

    def _prepare(self, write: bool) -> None:
        application, version = self._one("PRAGMA application_id"), self._one("PRAGMA user_version")
        if write and not self._one("SELECT count(*) FROM sqlite_master"):
            self._database.execute("PRAGMA journal_mode = WAL")
            self._database.executescript(_SCHEMA)
        elif application != _APPLICATION_ID:
            raise UserError(f"{self.folder.database} is not the database of a campaign")
        elif version > FORMAT_VERSION:
            raise UserError(
                f"{self.folder.root} has campaign format {version}, and this neuri reads up to "
                f"{FORMAT_VERSION}. Upgrade neuri."
            )
        # Safe against the death of any process; a power cut may lose the last commits.
        self._database.execute("PRAGMA synchronous = NORMAL")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def _one(self, query: str, *arguments: object) -> Any:
        row = self._database.execute(query, arguments).fetchone()
        return row and row[0]

    def get(self, key: str, default: Any = None) -> Any:
        stored = self._one("SELECT json FROM state WHERE key = ?", key)
        return default if stored is None else json.loads(stored)

    def put(self, key: str, value: object) -> None:
        self._database.execute("REPLACE INTO state VALUES (?, ?)", (key, json.dumps(value)))

    def status(self) -> Status:
        stored = self.get("status")
        return Status.from_stored(stored) if stored else Status()

    def commit(self, status: Status) -> None:
        self.put("status", asdict(status))
        self._database.commit()

    def add_entry(self, entry: Entry, sites: Sites) -> bool:
        """Whether the graph is new to the target's corpus. If not, it just gains the sites."""
        key = (entry.target, f"{entry.graph.digest:016x}")
        blob = sites.astype(_SITE).tobytes()
        before = self._one("SELECT sites FROM entries WHERE target = ? AND digest = ?", *key)
        if before is not None:
            update = "UPDATE entries SET sites = ? WHERE target = ? AND digest = ?"
            self._database.execute(update, (before + blob, *key))
            return False
        _write(self.folder.entry(entry.target, entry.graph.digest), entry.graph.text())
        parent = None if entry.parent is None else f"{entry.parent:016x}"
        row = (*key, entry.origin, parent, entry.cost, blob)
        self._database.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)", row)
        return True

    def entries(self, target: str, skipped: Callable[[str], None]) -> Iterator[tuple[Entry, Sites]]:
        """A target's corpus in the order it was found, with the sites that each reached first."""
        query = "SELECT digest, origin, parent, cost, sites FROM entries WHERE target = ?"
        rows = self._database.execute(f"{query} ORDER BY rowid", (target,)).fetchall()
        for digest, origin, parent, cost, sites in rows:
            try:
                graph = read_graph(self.folder.entry(target, int(digest, 16)))
            except UserError as error:
                skipped(str(error))
                continue
            entry = Entry(target, graph, origin, parent and int(parent, 16), cost)
            yield entry, np.frombuffer(sites, _SITE)

    def forget_sites(self, target: str) -> None:
        self._database.execute("UPDATE entries SET sites = x'' WHERE target = ?", (target,))

    def count_suspect(self, signature: str) -> int:
        """Counts one more case with the signature, and returns how many there were before."""
        self._database.execute(
            "UPDATE suspects SET hits = hits + 1 WHERE signature = ?", (signature,)
        )
        return int(self._one("SELECT hits - 1 FROM suspects WHERE signature = ?", signature) or 0)

    def add_suspect(self, suspect: SuspectRecord, evidence: str, pending: bool) -> None:
        """Saves the case, in place of any earlier one with its signature."""
        folder = self._suspect_folder(suspect.signature)
        _write(folder / _CASE, suspect.graph.text())
        _write(folder / "evidence.txt", evidence)
        self._database.execute(
            "INSERT INTO suspects VALUES (?, ?, ?, 1, ?) ON CONFLICT (signature) "
            "DO UPDATE SET verdict = excluded.verdict, pending = excluded.pending",
            (suspect.signature, suspect.target, json.dumps(suspect.verdict), pending),
        )

    def close_suspect(self, signature: str) -> None:
        self._database.execute("UPDATE suspects SET pending = 0 WHERE signature = ?", (signature,))

    def pending_suspects(self, skipped: Callable[[str], None]) -> Iterator[SuspectRecord]:
        query = "SELECT signature, target, verdict FROM suspects WHERE pending ORDER BY rowid"
        for signature, target, verdict in self._database.execute(query).fetchall():
            try:
                graph = read_graph(self._suspect_folder(signature) / _CASE)
            except UserError as error:
                skipped(str(error))
                continue
            yield SuspectRecord(signature, target, graph, json.loads(verdict))

    def _suspect_folder(self, signature: str) -> Path:
        return self.folder.suspects / _short_hash(signature)

    def add_finding(self, finding: FindingRecord) -> None:
        # Relative, so that the folder can be moved.
        relative = str(Path(finding.reproducer).relative_to(self.folder.root))
        row = astuple(replace(finding, reproducer=relative))
        self._database.execute("REPLACE INTO findings VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def count_duplicate(self, id: str) -> None:
        self._database.execute("UPDATE findings SET hits = hits + 1 WHERE id = ?", (id,))

    def findings(self) -> list[FindingRecord]:
        rows = self._database.execute("SELECT * FROM findings ORDER BY rowid")
        return [
            FindingRecord(id, title, target, kind, bool(valid), str(self.folder.root / path), hits)
            for id, title, target, kind, valid, path, hits in rows
        ]

    def add_bug(self, trace: str, graph: Graph | None) -> Path | None:
        """Saves an error of our own, and says where unless one like it is there already."""
        places = [line for line in trace.splitlines() if line.startswith("  File ")]
        path = self.folder.bugs / f"{_short_hash(''.join(places[-2:]) or trace)}.txt"
        if path.exists():
            return None
        _write(path, f"{trace}\n{graph.text() if graph else ''}")
        return path


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:10]


def _write(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8", errors="replace")
    except FileNotFoundError:
        path.parent.mkdir(parents=True)
        _write(path, text)
