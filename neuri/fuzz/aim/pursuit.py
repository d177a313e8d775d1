"""The coordinator's record of how far a campaign has come with a change."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from neuri.fuzz.aim.change import CHANGED, Change
from neuri.fuzz.messages import Reached
from neuri.store.changes import Kept

# The lineage of a finding's reduced graph, which runs once more to show what it passes through.
FINDING = "finding "
_STARTS = 24


class Pursuit:
    def __init__(self, change: Change, earlier: dict[str, Any]) -> None:
        """`earlier` is the summary of the campaign's last run, which may be of another patch."""
        self.change = change
        earlier = earlier if earlier.get("patch") == change.digest else {}
        reached = earlier.get("reached", ())
        self._marks = {mark for place, mark in change.places.items() if place in reached}
        self.findings: set[str] = set(earlier.get("findings", ()))

    def note(self, reached: Reached) -> None:
        self._marks |= reached.marks
        if reached.lineage.startswith(FINDING):
            passes = self.change.closeness(reached.marks) >= CHANGED
            id = reached.lineage.removeprefix(FINDING)
            (self.findings.add if passes else self.findings.discard)(id)

    def summary(self) -> dict[str, Any]:
        return self.change.summary(self._marks, self.findings)

    def nearest(self, corpus: Iterable[Kept], native_sites: int) -> list[Kept]:
        """The graphs that were the first to take the branches in and around the changed code."""
        arcs = {native_sites + arc: closeness for arc, closeness in self.change.arcs.items()}
        near = {**arcs, **self.change.sites}
        is_near = np.zeros(max(near, default=0) + 2, bool)
        is_near[list(near)] = True
        ranked = []
        for kept in corpus:
            if len(own := kept.sites[is_near.take(kept.sites, mode="clip")]):
                ranked.append((-max(near[x] for x in own.tolist()), len(kept.entry.graph), kept))
        return [each[2] for each in sorted(ranked, key=lambda each: each[:2])[:_STARTS]]
