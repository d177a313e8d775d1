"""A campaign's findings as a user reads them: best first, each with its rank and its history."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from neuri.errors import UserError
from neuri.graph import parse_file
from neuri.graph.program import Program
from neuri.levels import Level
from neuri.libraries import registry
from neuri.oracle.verdict import DEATHS, Kind
from neuri.store.notes import Mark, Notes
from neuri.store.records import FindingRecord, State
from neuri.store.store import Store
from neuri.triage.rank import Rank, Ranked, rank
from neuri.triage.report import GRAPH

_MISSING_CHECK = (*DEATHS, Kind.ASSERTION)


@dataclass(frozen=True)
class Reviewed:
    record: FindingRecord
    rank: Rank
    notes: Notes
    before: State | None  # Its state when the latest run began. None if that run found it.
    signature: str
    related: tuple[str, ...]  # The ids of findings that may have the same cause.
    # Findings that one kind of missing check would mend have the same words here.
    family: str = ""

    @property
    def folder(self) -> Path:
        return Path(self.record.reproducer).parent

    @property
    def state(self) -> str:
        """`open`, `fixed` or `suppressed`, or else the user's mark."""
        is_marked = self.record.state is State.OPEN and self.notes.mark is not Mark.OPEN
        return str(self.notes.mark if is_marked else self.record.state)

    @property
    def is_open(self) -> bool:
        return self.state == State.OPEN

    @property
    def is_new(self) -> bool:
        """Whether the latest run found it, or found that it is back."""
        return self.record.state is not State.FIXED and self.before in (None, State.FIXED)

    @property
    def is_newly_fixed(self) -> bool:
        return self.record.state is State.FIXED and self.before is not State.FIXED


def review(store: Store) -> list[Reviewed]:
    """Open findings come first. Of equal rank, the one that was seen more often does."""
    before, related = store.states_before_run(), store.findings.related()
    versions = store.status().libraries
    found = [
        _reviewed(each, before.get(each.id), related[each.id], versions)
        for each in store.findings.all()
    ]
    return sorted(found, key=lambda each: (not each.is_open, -each.rank.points, -each.record.hits))


def one(found: Iterable[Reviewed], id: str) -> Reviewed:
    """The finding whose id starts so."""
    matches = [each for each in found if id and each.record.id.startswith(id.strip().lower())]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise UserError(f"{id} could be {' or '.join(each.record.id for each in matches)}")
    raise UserError(f"this campaign has no finding {id}")


def in_families(found: Iterable[Reviewed]) -> list[list[Reviewed]]:
    """In the same order, with the open members of a family gathered behind its best."""
    groups: dict[str, list[Reviewed]] = defaultdict(list)
    for each in found:
        groups[each.family if each.family and each.is_open else each.record.id].append(each)
    return list(groups.values())


@dataclass(frozen=True)
class Filter:
    """Each field that is set must hold."""

    targets: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    level: Level = Level.LOW  # This one, or a higher.
    new: bool = False

    def passes(self, finding: Reviewed) -> bool:
        levels = list(Level)
        return (
            finding.record.target in (self.targets or [finding.record.target])
            and finding.record.kind in (self.kinds or [finding.record.kind])
            and levels.index(finding.rank.level) <= levels.index(self.level)
            and (finding.is_new or not self.new)
        )


def _reviewed(
    record: FindingRecord, before: State | None, related: list[str], versions: dict[str, str]
) -> Reviewed:
    folder = Path(record.reproducer).parent
    notes, known, name = Notes.read(folder), _known(folder), record.target.partition(".")[0]
    own = _release(versions.get(name, ""))
    builds = sorted(notes.builds.items(), key=lambda each: _release(each[0])) if own else []
    older = [has for version, has in builds if _release(version) < own]
    came_back = before is State.FIXED and record.state is not State.FIXED
    variant = str(known.get("variant") or next(iter(known.get("variants", ())), ""))
    facts = Ranked(record.kind, record.valid, variant, came_back or not all(older))
    if builds and _release(builds[-1][0]) > own and not builds[-1][1]:
        facts = replace(facts, fixed_in=builds[-1][0])
    with suppress(UserError):  # A user may have changed the folder, or removed a plug-in.
        library = registry.known_library(name)
        target = next((each for each in library.own_targets() if each.name == record.target), None)
        facts = replace(facts, library=library, target=target)
        facts = replace(facts, program=parse_file(str(folder / GRAPH)).program())
    signature = str(known.get("signature", ""))
    return Reviewed(record, rank(facts), notes, before, signature, tuple(related), _family(facts))


def _known(folder: Path) -> dict[str, Any]:
    for name in "known.json", "fixed.json":
        with suppress(OSError, ValueError, TypeError):  # Triage reports a file that is damaged.
            return dict(json.loads((folder / name).read_bytes()))
    return {}


def _release(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version.partition("+")[0])[:3]]


def _family(facts: Ranked) -> str:
    """Maintainers fold the eager crashes that lack one kind of check into one issue."""
    if not (facts.kind in _MISSING_CHECK and facts.target and facts.target.eager and facts.program):
        return ""
    lacks = _unchecked(facts.program) or ("" if facts.valid else "invalid arguments")
    symptom = "internal errors" if facts.kind == Kind.ASSERTION else "crashes"
    return lacks and f"{symptom} of {facts.target.name} on {lacks}"


def _unchecked(program: Program) -> str:
    if any(each.layout for each in program.sources):
        return "layouts that an operator does not support"
    return "empty tensors" if any(0 in each.type.shape for each in program.sources) else ""
