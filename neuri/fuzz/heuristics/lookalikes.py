"""Tells the suspects that look new from those that look like what triage has dealt with."""

import math
from collections import Counter
from statistics import fmean
from typing import NamedTuple

from neuri.graph import lineage
from neuri.libraries.common.library import Library
from neuri.oracle import forms
from neuri.triage import Known, Suspect, code_features
from neuri.triage.identity import crash_signature

# Look-alikes may waste this many CPU seconds, times the square root of the search's. That is 8% of
# ten minutes, and 1% of ten hours.
_PATIENCE = 2.0
# A suspect is a look-alike once its traits have had this many more investigations that brought
# nothing than their findings make up for.
_TRIES = 2
_TRIES_PER_FINDING = 2


class Look(NamedTuple):
    traits: tuple[str, ...]
    tries: int = 0  # What it starts with, for its likeness to a finding.


class Lookalikes:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._tries: Counter[str] = Counter()  # By trait.
        self._wasted_seconds = 0.0

    def look_of(self, suspect: Suspect, known: Known | None) -> Look:
        """The findings that it resembles, or else its error, operators, constructs or origin."""
        if known and known.duplicate(suspect):
            return Look((), -_TRIES)  # Filing it costs nothing.
        if known and (remark := known.remark(suspect)):
            # With only the operators of a finding, and not its trigger, it may have another fault.
            return Look((remark,), _TRIES if known.likely(suspect) else _TRIES - 1)
        if site := crash_signature(suspect.verdict):
            return Look((site,))
        if forms.LOST_VIEW in suspect.verdict.form:
            return Look((f"{suspect.target} {forms.LOST_VIEW}",))
        apis = suspect.graph.apis
        unusual = [api for api in apis if not self._library.family(api)] or apis
        names = set(map(self._library.operator, unusual))
        if suspect.graph.has_code:
            names.update(
                code_features.telling(code_features.features(suspect.graph, self._library))
            )
        names = names or {lineage.origin(suspect.lineage)}
        return Look(tuple(f"{suspect.target} {suspect.verdict.kind} {x}" for x in sorted(names)))

    def familiarity(self, look: Look) -> float:
        """From 1 on, it is a look-alike."""
        tries = fmean([self._tries[trait] for trait in look.traits] or [0])
        return max(look.tries + tries, 0) / _TRIES

    def have_time(self, search_seconds: float) -> bool:
        return self._wasted_seconds < _PATIENCE * math.sqrt(search_seconds)

    def note(self, look: Look, seconds: float, found: bool) -> None:
        """Books an investigation, which may have given a new finding."""
        if not found and self.familiarity(look) >= 1:
            self._wasted_seconds += seconds
        for trait in look.traits:
            self._tries[trait] += -_TRIES_PER_FINDING if found else 1
