"""The stored suspects: one case for each signature."""

import json
import os
import shutil
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from neuri.errors import UserError
from neuri.files import write_whole
from neuri.graph import SUFFIX, read_graph
from neuri.store.changes import Closed, Opened
from neuri.store.records import SuspectRecord
from neuri.store.table import Table, short_hash

_CASE, _EVIDENCE = f"case{SUFFIX}", "evidence.txt"
# This many suspects that triage is done with are kept, the newest first.
MOST_CLOSED = 2000
_MOST_EVIDENCE = 32_000
# Prefixes of signatures, before a fault's id and title. The case that is kept of a suppressed fault
# has the first, and gets the second once the fault is no longer suppressed.
_WITHHELD, RELEASED = "suppressed: ", "no longer suppressed: "


class Suspects(Table):
    def count(self, signature: str) -> int:
        """Counts one more case with the signature, and returns how many there were before."""
        which = "WHERE signature = ?"
        self._database.execute(f"UPDATE suspects SET hits = hits + 1 {which}", (signature,))
        return int(self._database.one(f"SELECT hits - 1 FROM suspects {which}", signature) or 0)

    def add(self, suspect: SuspectRecord, evidence: str, pending: bool) -> None:
        """Saves the case, in place of any earlier one with its signature."""
        evidence = evidence[:_MOST_EVIDENCE]
        self._note(Opened(suspect, evidence, pending))
        folder = self._folder_of(suspect.signature)
        write_whole(folder / _CASE, suspect.graph.text())
        write_whole(folder / _EVIDENCE, evidence)
        self._database.execute(
            "INSERT INTO suspects VALUES (?, ?, ?, 1, ?, ?) ON CONFLICT (signature) "
            "DO UPDATE SET verdict = excluded.verdict, lineage = excluded.lineage, "
            "pending = max(pending, excluded.pending)",
            (
                suspect.signature,
                suspect.target,
                json.dumps(suspect.verdict),
                pending,
                suspect.lineage,
            ),
        )

    def close(self, signature: str) -> None:
        self._note(Closed(signature))
        self._database.execute("UPDATE suspects SET pending = 0 WHERE signature = ?", (signature,))

    def withhold(self, suspect: SuspectRecord, id: str, title: str) -> None:
        """Keeps a case of a suppressed fault, for the day that it is suppressed no longer."""
        signature = f"{_WITHHELD}{id} {title}"
        self.add(replace(suspect, signature=signature), f"{signature}\n", pending=False)

    def withheld(self) -> list[tuple[str, str]]:
        """The ids and titles of the suppressed faults whose cases are kept."""
        query = "SELECT signature FROM suspects WHERE signature GLOB ?"
        rows = self._database.execute(query, (f"{_WITHHELD}*",))
        return [signature.removeprefix(_WITHHELD).partition(" ")[::2] for [signature] in rows]

    def release(self, id: str, title: str) -> None:
        """Has the case of a withheld fault await triage."""
        old, new = f"{_WITHHELD}{id} {title}", f"{RELEASED}{id} {title}"
        for name in (_CASE, _EVIDENCE):
            with suppress(FileNotFoundError):
                write_whole(self._folder_of(new) / name, (self._folder_of(old) / name).read_bytes())
        update = "UPDATE OR REPLACE suspects SET signature = ?, pending = 1 WHERE signature = ?"
        self._database.execute(update, (new, old))

    def forget_deleted(self) -> None:
        """A suspect whose case the user has deleted could only wait for ever."""
        query = "SELECT signature FROM suspects WHERE pending"
        rows = self._database.execute(query).fetchall()
        gone = [row for row in rows if not (self._folder_of(row[0]) / _CASE).exists()]
        self._database.executemany("DELETE FROM suspects WHERE signature = ?", gone)

    def pending(
        self, skipped: Callable[[str], None], besides: Container[str] = ()
    ) -> Iterator[SuspectRecord]:
        query = "SELECT signature, target, verdict, lineage FROM suspects WHERE pending"
        rows = self._database.execute(f"{query} ORDER BY rowid").fetchall()
        for signature, target, verdict, lineage in rows:
            if signature in besides:
                continue
            try:
                graph = read_graph(self._folder_of(signature) / _CASE)
            except UserError as error:
                skipped(str(error))
                continue
            yield SuspectRecord(signature, target, graph, json.loads(verdict), lineage)

    def pending_targets(self) -> list[str]:
        query = "SELECT DISTINCT target FROM suspects WHERE pending"
        return [target for [target] in self._database.execute(query)]

    def count_pending(self, target: str | None = None) -> int:
        query = "SELECT count(*) FROM suspects WHERE pending AND target = coalesce(?, target)"
        return int(self._database.one(query, target))

    def outdate(self, target: str) -> None:
        """On another build, what was dismissed deserves a new look."""
        update = "UPDATE suspects SET hits = 0 WHERE target = ? AND NOT pending"
        self._database.execute(update, (target,))

    def sweep(self) -> None:
        """Deletes the oldest closed suspects. Call it right after a commit."""
        query = "SELECT signature FROM suspects WHERE NOT pending AND signature NOT GLOB ?"
        query += f" ORDER BY rowid DESC LIMIT -1 OFFSET {MOST_CLOSED}"
        old = self._database.execute(query, (f"{_WITHHELD}*",)).fetchall()
        for [signature] in old:
            folder = self._folder_of(signature)
            with suppress(OSError):
                # A folder to which the user has added anything stays whole.
                if not folder.is_symlink() and set(os.listdir(folder)) <= {_CASE, _EVIDENCE}:
                    shutil.rmtree(folder)
        self._database.executemany("DELETE FROM suspects WHERE signature = ?", old)

    def _folder_of(self, signature: str) -> Path:
        return self._folder.suspects / short_hash(signature)
