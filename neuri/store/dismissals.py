"""Samples of what was dismissed, so that users can audit the oracle and triage."""

import json
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path

from neuri.files import write_whole
from neuri.graph import SUFFIX, copy_arrays
from neuri.store.records import Dismissal, DismissalRecord
from neuri.store.table import Table

SAMPLES = 5  # For each reason and target.
_MOST_MESSAGE = 1000
# The samples are one entry of the table `state`, which folders of every version have.
_KEY = "dismissed samples"


@dataclass
class Dismissals(Table):
    """It keeps the graphs with the lowest digests.

    That is an even sample of the whole campaign, and the same in whatever order machines report.
    """

    _replaced: set[str] = field(default_factory=set)

    def offer(self, case: Dismissal) -> None:
        name = f"{case.graph.digest:016x}{SUFFIX}"
        rivals = {each.graph: each for each in self._samples if _bucket(each) == _bucket(case)}
        is_full = len(rivals) >= SAMPLES
        if name in rivals or (is_full and name > max(rivals)):
            return
        case = case._replace(message=case.message[:_MOST_MESSAGE])
        self._note(case)
        copy_arrays(case.graph, self._folder.dismissed, mend=True)
        write_whole(self._folder.dismissed / name, case.graph.text())
        if is_full:
            self._samples.remove(rivals[max(rivals)])
            self._replaced.add(max(rivals))
        self._samples.append(DismissalRecord(**case._asdict() | {"graph": name}))
        stored = json.dumps([asdict(each) for each in self._samples])
        self._database.execute("REPLACE INTO state VALUES (?, ?)", (_KEY, stored))

    def all(self) -> list[DismissalRecord]:
        return [replace(each, graph=str(self._path(each.graph))) for each in self._samples]

    def sweep(self) -> None:
        """Deletes the files of samples that were replaced. Call it right after a commit."""
        while self._replaced:
            name = self._replaced.pop()
            if all(each.graph != name for each in self._samples):
                self._path(name).unlink(missing_ok=True)

    @cached_property
    def _samples(self) -> list[DismissalRecord]:
        stored = self._database.one("SELECT json FROM state WHERE key = ?", _KEY)
        return [DismissalRecord(**each) for each in json.loads(stored or "[]")]

    def _path(self, name: str) -> Path:
        return self._folder.dismissed / Path(name).name


def _bucket(case: Dismissal | DismissalRecord) -> tuple[str, str]:
    return case.reason, case.target
