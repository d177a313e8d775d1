"""Tries an eager target's relations on one graph after another, in a worker of the judged loop."""

import pickle
import time
import traceback
from collections.abc import Callable, Sequence
from random import Random
from typing import TypeVar

from neuri.errors import UnusableTarget
from neuri.fuzz.aim.change import CHANGED
from neuri.fuzz.chooser import Chooser
from neuri.fuzz.heuristics.relations import USUAL_SECONDS, RelationYields
from neuri.fuzz.loop import Loop
from neuri.fuzz.messages import Comparison, Excused, TimeSlice
from neuri.fuzz.sources.base import Candidate
from neuri.gpu import NoContext
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.oracle import Judge, Verdict
from neuri.oracle.judge import Reference
from neuri.oracle.verdict import gravest
from neuri.stages.target import ALONE, Target
from neuri.store.changes import Compared, OurBug
from neuri.triage import Suspect

# A relation and its excuses may take this many eager runs, which matters for a large seed.
_MOST_RUNS = 200
# A new suspect earns its source and its parent as much as this many new sites would.
_SITES_PER_SUSPECT = 15

T = TypeVar("T")


class Comparer:
    def __init__(self, loop: Loop, judge: Judge, target: Target, chooser: Chooser) -> None:
        self._loop = loop
        self._judge = judge
        self._target = target
        self._chooser = chooser
        named = loop.config.settings.variants
        self._relations = [each for each in target.variants if not named or each in named]
        self._marks: set[int] = set()  # Those of the change that the current graph has reached.
        self._yields = RelationYields(target.variants)

    def run_slice(self, work: TimeSlice) -> int:
        """Returns the number of graphs that it has dealt with."""
        random = Random(work.seed)
        if work.kept:
            end = self._clock() + work.seconds
            for done, comparison in enumerate(work.kept):
                if self._clock() > end:
                    return done
                self._compare_kept(comparison, random)
            return len(work.kept)
        batch = work.batch or self._chooser.batch(work)
        for candidate in batch:
            self._compare_new(candidate, random)
        return len(batch)

    def _compare_kept(self, comparison: Comparison, random: Random) -> None:
        """The first visit ends once a relation has compared the values. The second does the rest.

        So a short campaign compares most of its sites in some way, and a long one in every way.
        """
        graph, is_second = comparison.candidate.graph, comparison.compared
        tried, compared = comparison.tried, comparison.compared
        verdicts: list[Verdict] = []
        left: list[str] = []
        if self._is_meaningful(graph) and (reference := self._reference(comparison, verdicts)):
            untried = [each for each in self._target.variants if each not in comparison.tried]
            left = self._yields.ranked(untried, random)
            # Another process takes seconds to start after each death, so a first visit avoids it.
            left.sort(key=lambda each: each in self._target.stages[-1].environments)
            while left and (is_second or not compared):
                if not reference.suitable([relation := left.pop(0)]):
                    continue
                tried += (relation,)
                running = comparison._replace(tried=tried, relation=relation, compared=compared)
                verdicts.append(self._try(reference, running)[0])
                compared |= verdicts[-1].compared
        self._end(comparison, verdicts)
        name = self._target.name
        self._loop.channel.send(Compared(name, graph.digest, tried, compared, finished=not left))

    def _compare_new(self, candidate: Candidate, random: Random) -> None:
        comparison, start, novelty = Comparison(candidate), self._clock(), 0.0
        verdicts: list[Verdict] = []
        if reference := self._reference(comparison, verdicts):
            for relation in self._yields.draw(reference.suitable(self._relations), random):
                verdict, credit = self._try(reference, comparison._replace(relation=relation))
                verdicts.append(verdict)
                novelty += credit
        self._end(comparison, verdicts)
        seconds = self._clock() - start or self._target.tuning.usual_seconds
        finds = round(_SITES_PER_SUSPECT * novelty)
        self._loop.proposers[self._target.name].reward(candidate, seconds, True, finds)

    def _is_meaningful(self, graph: Graph) -> bool:
        defined = all(map(self._loop.backend.has_defined_results, graph.apis))
        return defined and self._chooser.can_compare(graph)

    def _reference(self, comparison: Comparison, verdicts: list[Verdict]) -> Reference | None:
        """If the reference run fails, its verdict is added to `verdicts` instead."""
        candidate, name = comparison.candidate, self._target.name
        self._begin(comparison)
        reference = self._guarded(candidate, lambda: self._judge.reference(name, candidate.graph))
        if isinstance(reference, Reference):
            return reference
        self._report(candidate, reference)
        verdicts.append(reference)
        return None

    def _try(self, reference: Reference, running: Comparison) -> tuple[Verdict, float]:
        """One relation's verdict, and how new a suspect that is."""
        candidate, relation, start = running.candidate, running.relation, self._clock()
        self._begin(running)
        marks: set[int] = set()
        with self._loop.marking(marks):
            verdict = self._guarded(candidate, lambda: reference.judge(relation))
        self._marks |= marks
        if self._loop.config.focus.change:
            self._loop.take()  # Relations claim no sites.
        self._yields.charge(relation, self._clock() - start or USUAL_SECONDS, verdict.compared)
        change = self._loop.config.focus.change
        patch = change.digest if change and change.closeness(marks) >= CHANGED else ""
        is_new = self._report(candidate, verdict, patch)
        return verdict, self._yields.credit(relation, candidate.graph) if is_new else 0.0

    def _end(self, comparison: Comparison, verdicts: Sequence[Verdict]) -> None:
        loop = self._loop
        loop.channel.end()
        loop.note_marks(
            self._target.name,
            comparison.candidate,
            self._marks,
            _outcome(verdicts) is Outcome.VALID,
        )
        self._marks = set()
        if not comparison.tried:  # A graph counts as one run, however many visits it gets.
            stats = loop.config.stats[self._target.name]
            stats.count(loop.page, comparison.candidate, _outcome(verdicts))

    def _begin(self, comparison: Comparison) -> None:
        seconds = self._target.time_limit * ALONE + _MOST_RUNS * comparison.cost
        self._loop.channel.begin(pickle.dumps(comparison), seconds)

    def _guarded(self, candidate: Candidate, step: Callable[[], T]) -> T | Verdict:
        try:
            return step()
        except (MemoryError, NoContext, UnusableTarget):
            raise
        except Exception:
            self._loop.channel.send(OurBug(traceback.format_exc(), candidate.graph))
            return Verdict(Outcome.BUG)

    def _report(self, candidate: Candidate, verdict: Verdict, patch: str = "") -> bool:
        """Says whether it is a suspect that no finding accounts for."""
        suspect = Suspect(
            candidate.graph, self._target.name, verdict, candidate.lineage, patch=patch
        )
        if verdict.fault:
            self._loop.channel.send(suspect)
        elif verdict.dismissed:
            self._loop.channel.send(Excused(verdict.dismissed, suspect))
        return verdict.fault and not self._loop.is_duplicate(suspect)

    def _clock(self) -> float:
        """Wall time, since a relation may run in another process."""
        return 0.0 if self._loop.config.settings.repeatable else time.monotonic()


def _outcome(verdicts: Sequence[Verdict]) -> Outcome:
    if any(verdict.outcome is Outcome.BUG for verdict in verdicts):
        return Outcome.BUG
    verdict = gravest(verdicts)
    untested = verdict.outcome is Outcome.VALID and not verdict.tested
    return Outcome.UNSUPPORTED if untested else verdict.outcome
