"""A patch as a campaign sees it: marks around the changed lines, and hints of the way there."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from neuri.libraries.common.regions import Region

# How close a run has come. One that reaches a changed line gets up to twice `CHANGED`.
CHANGED, IN_FUNCTION, IN_CALLER, IN_FILE = 1.0, 0.3, 0.1, 0.02


class Mark(NamedTuple):
    """A statement or a native function that reports in every run, unlike a site."""

    file: Path | None  # None for a native function.
    line: int
    closeness: float
    sites: tuple[int, ...] = ()  # Of a native function: the entry of each of its instances.


@dataclass(frozen=True)
class Change:
    digest: str  # Of the patch.
    marks: tuple[Mark, ...]  # Those of Python come first, by file and line.
    # The mark of each changed line, such as `torch/_inductor/ir.py:12`, or native function.
    places: Mapping[str, int]
    region: Region = field(default_factory=Region)
    apis: frozenset[str] = frozenset()  # The operators that the changed code names.
    words: frozenset[str] = frozenset()  # The same for programs, in lower case.
    # How close a graph of the corpus came if it has one of these. Arcs are numbered from 0.
    arcs: Mapping[int, float] = field(default_factory=dict)
    sites: Mapping[int, float] = field(default_factory=dict)
    on_import: tuple[str, ...] = ()  # Changed lines outside all functions.
    skipped: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def _changed(self) -> frozenset[int]:
        return frozenset(n for n, mark in enumerate(self.marks) if mark.closeness == CHANGED)

    def closeness(self, marks: Collection[int]) -> float:
        if reached := self._changed.intersection(marks):
            return CHANGED * (1 + len(reached) / len(self._changed))
        return max((self.marks[each].closeness for each in marks), default=0.0)

    def path(self, marks: Collection[int]) -> tuple[int, ...]:
        """The marks that tell a run's way through the changed functions, or else their callers."""
        least = min(self.closeness(marks), IN_FUNCTION)
        near = sorted(each for each in marks if self.marks[each].closeness >= least)
        return tuple(near) if least > IN_FILE else ()

    def marked_lines(self) -> dict[Path, list[int]]:
        lines: dict[Path, list[int]] = {}
        for mark in self.marks:
            if mark.file:
                lines.setdefault(mark.file, []).append(mark.line)
        return lines

    def summary(self, marks: Collection[int], findings: Iterable[str]) -> dict[str, Any]:
        """For `Status.change`."""
        return {
            "patch": self.digest,
            "reached": [place for place, mark in self.places.items() if mark in marks],
            "not_reached": [place for place, mark in self.places.items() if mark not in marks],
            "on_import": list(self.on_import),
            "skipped": dict(self.skipped),
            "findings": sorted(findings),
        }


def merged(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    """The summaries of two libraries or machines as one."""
    if not (first and second):
        return first or second
    lists = "reached", "not_reached", "on_import", "findings"
    both: dict[str, Any] = {key: list(dict.fromkeys(first[key] + second[key])) for key in lists}
    both["not_reached"] = [each for each in both["not_reached"] if each not in both["reached"]]
    return first | both
