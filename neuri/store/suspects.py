"""The stored suspects: one case for each signature."""

import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from neuri.errors import UserError
from neuri.files import write_whole
from neuri.graph import SUFFIX, read_graph
from neuri.store.changes import Closed, Opened
from neuri.store.records import SuspectRecord
from neuri.store.table import Table, short_hash

_CASE, _EVIDENCE = f"case{SUFFIX}", "evidence.txt"
# Of those that triage is done with, the newest are kept.
MOST_CLOSED = 2000
_MOST_EVIDENCE = 32_000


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

    def pending(self, skipped: Callable[[str], None]) -> Iterator[SuspectRecord]:
        query = "SELECT signature, target, verdict, lineage FROM suspects WHERE pending"
        rows = self._database.execute(f"{query} ORDER BY rowid").fetchall()
        for signature, target, verdict, lineage in rows:
            try:
                graph = read_graph(self._folder_of(signature) / _CASE)
            except UserError as error:
                skipped(str(error))
                continue
            yield SuspectRecord(signature, target, graph, json.loads(verdict), lineage)

    def count_pending(self) -> int:
        return int(self._database.one("SELECT count(*) FROM suspects WHERE pending"))

    def outdate(self, target: str) -> None:
        """On another build, what was dismissed deserves a new look."""
        update = "UPDATE suspects SET hits = 0 WHERE target = ? AND NOT pending"
        self._database.execute(update, (target,))

    def sweep(self) -> None:
        """Deletes the oldest closed suspects. Call it right after a commit."""
        query = "SELECT signature FROM suspects WHERE NOT pending ORDER BY rowid DESC"
        old = self._database.execute(f"{query} LIMIT -1 OFFSET {MOST_CLOSED}").fetchall()
        for [signature] in old:
            shutil.rmtree(self._folder_of(signature), ignore_errors=True)
        self._database.executemany("DELETE FROM suspects WHERE signature = ?", old)

    def _folder_of(self, signature: str) -> Path:
        return self._folder.suspects / short_hash(signature)
