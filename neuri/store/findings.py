"""The index of findings. Triage writes their folders."""

import json
import shutil
from contextlib import suppress
from dataclasses import astuple, replace
from pathlib import Path

from neuri.files import write_whole
from neuri.store.changes import Filed, Repeated
from neuri.store.records import FindingRecord, State
from neuri.store.table import Table

REPRODUCER = "repro.py"
# Triage recognises further cases of a finding by this file, so a fixed one has it renamed.
_RECOGNISER, _RETIRED = "known.json", "fixed.json"
_STAGING = ".neuri-staging-"  # As in `triage`, whose import would slow `neuri status` down.


class Findings(Table):
    def add(self, finding: FindingRecord, stale: bool = False) -> None:
        """Lists a finding whose folder is complete, in place of any with its id."""
        folder = self._folder.findings / finding.id
        old, new = (_RECOGNISER, _RETIRED)[:: 1 if finding.state is State.FIXED else -1]
        if old == _RETIRED and (folder / new).exists():  # Triage has found it again.
            (folder / old).unlink(missing_ok=True)
        elif (folder / old).exists():
            (folder / old).replace(folder / new)
        # Relative, so that the folder can be moved.
        relative = str((folder / REPRODUCER).relative_to(self._folder.root))
        row = (*astuple(replace(finding, reproducer=relative)), stale)
        self._database.execute(
            "INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) "
            "DO UPDATE SET (title, state, fixed_in, stale) = "
            "(excluded.title, excluded.state, excluded.fixed_in, excluded.stale)",
            row,
        )
        self._note(self.packed(finding, stale))

    def packed(self, finding: FindingRecord, stale: bool = False) -> Filed:
        paths = (self._folder.findings / finding.id).glob("[!.]*")
        return Filed(finding, {p.name: p.read_bytes() for p in paths if p.is_file()}, stale)

    def unpack(self, filed: Filed) -> None:
        """Files another machine's finding. Existing files stay, so a reproducer never changes."""
        for name, content in filed.files.items():
            path = self._folder.findings / Path(filed.finding.id).name / Path(name).name
            if not path.exists():
                write_whole(path, content)
        self.add(filed.finding, filed.stale)

    def count_duplicate(self, id: str) -> None:
        self._note(Repeated(id))
        self._database.execute("UPDATE findings SET hits = hits + 1 WHERE id = ?", (id,))

    def all(self) -> list[FindingRecord]:
        return self._select("1")

    def related(self) -> dict[str, list[str]]:
        """For each finding, the others that may have the same cause."""
        related: dict[str, list[str]] = {each.id: [] for each in self.all()}
        for id in related:
            for path in (self._folder.findings / id / name for name in (_RECOGNISER, _RETIRED)):
                # A user may have deleted the folder. Triage reports a file that is damaged.
                with suppress(OSError, ValueError, AttributeError, TypeError):
                    for other in related.keys() & json.loads(path.read_bytes()).get("related", ()):
                        related[id].append(other)
                        related[other].append(id)
        return {id: sorted(set(others)) for id, others in related.items()}

    def stale(self) -> list[FindingRecord]:
        """The findings whose reproducers have not run on this build of their library."""
        return self._select("stale")

    def count(self, state: State) -> int:
        return int(self._database.one("SELECT count(*) FROM findings WHERE state = ?", state))

    def outdate(self, target: str) -> None:
        self._database.execute("UPDATE findings SET stale = 1 WHERE target = ?", (target,))

    def drop_unfinished(self) -> None:
        """Deletes what a kill left half written. Its suspect is still pending."""
        for folder in self._folder.findings.glob(f"{_STAGING}*"):
            shutil.rmtree(folder, ignore_errors=True)

    def _select(self, condition: str) -> list[FindingRecord]:
        rows = self._database.execute(f"SELECT * FROM findings WHERE {condition} ORDER BY rowid")
        root = self._folder.root
        return [
            FindingRecord(
                id, title, target, kind, bool(ok), str(root / path), hits, State(state), *rest
            )
            for id, title, target, kind, ok, path, hits, state, *rest, _ in rows
        ]
