"""Reads and writes a campaign folder.

A file is written before the row that names it is committed, and the status is committed with the
rows that it counts. So whatever ends a campaign, all that `neuri status` has shown is there.
"""

import json
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from neuri.errors import UserError
from neuri.files import write_whole
from neuri.graph import Graph, find_arrays_in
from neuri.store import changes
from neuri.store.changes import Change
from neuri.store.database import open_database
from neuri.store.dismissals import Dismissals
from neuri.store.entries import Entries
from neuri.store.findings import Findings
from neuri.store.folder import Folder
from neuri.store.records import Dismissal, Moment, State, Status
from neuri.store.suspects import Suspects
from neuri.store.table import short_hash

_MOST_BUGS = 200
# The history gets a point whenever the campaign's age has grown by this factor: 1,000 in a week.
_HISTORY_STEP = 1.01


class Store:
    def __init__(self, root: Path, *, write: bool = False) -> None:
        """With `write`, makes the campaign if there is none, and keeps other writers out.

        Without, it shows the campaign as it was at one moment, although that may go on.
        """
        self.folder = Folder(root.resolve())
        # Set it to a list, to have each change appended.
        self.journal: list[Change] | None = None
        with ExitStack() as resources:
            if write:
                resources.enter_context(self.folder.claim())
            elif not self.folder.database.is_file():
                raise UserError(f"{root} is not a campaign: it has no {self.folder.database.name}")
            self._database = open_database(self.folder.database, write)
            resources.callback(self._database.close)
            parts = self._database, self.folder, self._note
            self.entries, self.suspects = Entries(*parts), Suspects(*parts)
            self.findings, self.dismissals = Findings(*parts), Dismissals(*parts)
            if write:
                self.findings.drop_unfinished()
                self.suspects.forget_deleted()
            self._last_moment = self._database.one("SELECT max(seconds) FROM history") or 0.0
            self._resources = resources.pop_all()
        find_arrays_in(self.folder.arrays)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def get(self, key: str, default: Any = None) -> Any:
        stored = self._database.one("SELECT json FROM state WHERE key = ?", key)
        return default if stored is None else json.loads(stored)

    def put(self, key: str, value: object) -> None:
        self._database.execute("REPLACE INTO state VALUES (?, ?)", (key, json.dumps(value)))

    def status(self) -> Status:
        stored = self.get("status")
        return Status.from_stored(stored) if stored else Status()

    def begin_run(self) -> None:
        """What is found or fixed from now on is new, until a campaign runs again."""
        self.put("before_run", {each.id: each.state for each in self.findings.all()})

    def states_before_run(self) -> dict[str, State]:
        return {id: State(state) for id, state in self.get("before_run", {}).items()}

    def history(self) -> list[Moment]:
        rows = self._database.execute("SELECT * FROM history ORDER BY rowid")
        return [*(Moment(*row) for row in rows), Moment.of(self.status())]

    def commit(self, status: Status) -> None:
        self.put("status", asdict(status))
        is_due = status.seconds >= max(self._last_moment * _HISTORY_STEP, self._last_moment + 1)
        if is_due:
            self._last_moment = status.seconds
            insert = "INSERT INTO history VALUES (?, ?, ?, ?, ?, ?)"
            self._database.execute(insert, Moment.of(status))
        self._database.commit()
        self.dismissals.sweep()
        if is_due:
            self.suspects.sweep()

    def add_bug(self, trace: str, graph: Graph | None) -> Path | None:
        """Saves an error of our own, and returns its file. None for a repeat, or if too many."""
        places = [line for line in trace.splitlines() if line.startswith("  File ")]
        path = self.folder.bugs / f"{short_hash(''.join(places[-2:]) or trace)}.txt"
        if path.exists() or self.count_bugs() >= _MOST_BUGS:
            return None
        self._note(changes.OurBug(trace, graph))
        write_whole(path, f"{trace}\n{graph.text() if graph else ''}")
        return path

    def count_bugs(self) -> int:
        return len(list(self.folder.bugs.glob("*.txt")))

    def apply(self, change: Change) -> bool:
        """Makes another store's change here. Says whether it adds a graph or a bug."""
        match change:
            case changes.Kept():
                return self.entries.add(*change)
            case changes.OurBug():
                return self.add_bug(*change) is not None
            case changes.Replayed():
                self.entries.mark_replayed(*change)
            case changes.Compared():
                self.entries.mark_compared(change)
            case changes.Opened():
                self.suspects.add(*change)
            case changes.Closed():
                self.suspects.close(*change)
            case changes.Filed():
                self.findings.unpack(change)
            case changes.Repeated():
                self.findings.count_duplicate(*change)
            case Dismissal():
                self.dismissals.offer(change)
        return False

    def _note(self, change: Change) -> None:
        if self.journal is not None:
            self.journal.append(change)
