"""The judged loop: has the oracle judge batches of graphs, and keeps those that reach new code."""

import os
import pickle
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from neuri.coverage import Collector, Sites
from neuri.coverage.tracer import Tracer
from neuri.errors import UnusableTarget, UserError
from neuri.fuzz.aim.pursuit import FINDING
from neuri.fuzz.chooser import Chooser
from neuri.fuzz.combinations import Combinations
from neuri.fuzz.comparer import Comparer
from neuri.fuzz.loop import Loop
from neuri.fuzz.messages import Config, Excused, Notice, TimeSlice
from neuri.fuzz.packs import Compile, Familiarity, Packs
from neuri.fuzz.patience import TOO_SLOW, giving_up_after
from neuri.fuzz.proposer import Proposer
from neuri.fuzz.sources.base import Candidate, Parent
from neuri.gpu import NoContext
from neuri.graph import Graph, lineage, passes, slices
from neuri.graph.outcome import Outcome
from neuri.graph.packing import can_pack
from neuri.graph.value_steps import without_value_steps
from neuri.oracle import Judge, Kind, Verdict
from neuri.oracle.peers import Coverage
from neuri.oracle.verdict import DEATHS, UNEXAMINED, WRONG_RESULTS
from neuri.stages.target import ALONE, Target
from neuri.store import Entry
from neuri.store.changes import Compared, Kept, OurBug
from neuri.triage import Suspect

# A batch that took longer than this many times its compiles has paid for a one-off build.
_MOST_OVERHEAD = 4
# In usual graphs. One that takes a minute would otherwise starve its source for ten.
_MOST_CHARGED = 30
# Of slow compiles, these get the target's whole time limit, so that hangs are still found.
_WAITED_FOR_ONE_IN = 16
# Nearly all code reaches something new, but mostly in its Python, which later stages never see.
_CODE_PROMOTED_ONE_IN = 4


@dataclass
class _Run:
    """A graph on its way through one stage or two."""

    candidate: Candidate
    verdict: Verdict = field(init=False)  # The latest.
    seconds: float = 0.0
    kept: bool = False
    worth: int = 0  # Of its finds, in sites of code.

    @property
    def outcome(self) -> Outcome:
        untested = self.verdict.outcome is Outcome.VALID and not self.verdict.tested
        return Outcome.UNSUPPORTED if untested else self.verdict.outcome


class JudgedLoop(Loop):
    def __init__(self, config: Config) -> None:
        library, collector = config.library, Collector(config.seen)
        self._targets = {name: library.targets[name] for name in config.stats}
        compiles = not all(target.eager for target in self._targets.values())
        # The tracer instruments modules as they are imported, so it comes first.
        self._change = change = config.focus.change
        folders = library.python_folders() if compiles else []
        self._tracer = Tracer(folders, collector, change.marked_lines() if change else None)
        super().__init__(config, collector, self._tracer)
        coverage = Coverage(config.numbering, config.seen, library.python_folders())
        self._judge = Judge(
            library, config.settings.cache, self.catalogue.rules, [config.arrays], coverage
        )
        self._eager_corpus: list[Parent] = []
        self._choosers: dict[str, Chooser] = {}
        self._familiarity = {name: Familiarity() for name in self._targets}
        self._comparer: Comparer | None = None
        self._unusable: dict[str, str] = {}
        self._announced: set[str] = set()  # The targets whose notices this worker has sent.
        for name, target in self._targets.items():
            self._warm_up(name)
            # The eager target borrows nothing, since the coordinator gives it each kept graph.
            lent = [] if target.eager else self._eager_corpus
            self.proposers[name] = Proposer(
                config, self.backend, self.catalogue, name, lent, partial(self._rehearse, name)
            )
            self._choosers[name] = Chooser(self, self._judge, target)
            if target.eager:
                self._comparer = Comparer(self, self._judge, target, self._choosers[name])
        self._combinations = Combinations(library, self._targets.values(), collector.native_sites)
        if compiles or (change and change.sites):
            self.arm()

    def _warm_up(self, target: str) -> None:
        try:
            stage = self._change.region.stage if self._change else ""
            self._judge.warm_up(target, stage if self._targets[target].may_stop_at(stage) else "")
        except UserError as error:
            self._give_up(target, error)

    def _give_up(self, target: str, error: UserError) -> None:
        """A target that lacks a tool, such as a C++ compiler, is an error only if it was named."""
        if target in self.config.settings.targets:
            raise error
        self._unusable[target] = str(error)

    def _rehearse(self, target: str, candidate: Candidate) -> Graph | None:
        """See `Context.rehearse`."""
        support = self.proposers[target].support
        if self.avoids(candidate, target) or (support and support.avoids(candidate.graph)):
            return None
        return self.typed(candidate.graph) if self.run(candidate).outcome is Outcome.VALID else None

    def learn_entry(self, entry: Entry) -> None:
        if self._comparer and entry.target == self.library.eager:
            self.proposers[entry.target].skip(entry.graph)
        if entry.target != self.library.eager:
            super().learn_entry(entry)
        elif entry.origin == lineage.SEED:
            for name, proposer in self.proposers.items():
                proposer.add_parent(entry, self._targets[name].tuning.usual_seconds)
        else:
            self._eager_corpus.append(Parent(entry.graph, entry.lineage))
            super().learn_entry(entry)

    def run_slice(self, work: TimeSlice) -> float:
        name, target = work.target, self._targets[work.target]
        if name in self._unusable:
            self.channel.send(Notice(f"going on without {name}: {self._unusable[name]}"))
            return 0.0
        if name not in self._announced:
            self._announced.add(name)
            for notice in target.stages[-1].notices():
                self.channel.send(Notice(notice))
        self._combinations.take()  # Drops those of eager control flow, which uses Dynamo.
        try:
            if self._comparer and target.eager:
                return self._comparer.run_slice(work) * target.tuning.usual_seconds
            batch = list(work.batch) or self._choosers[name].batch(work)
            self._judge_batch(_for_retries(target) if work.batch else target, batch)
        except UnusableTarget as error:  # Some needs are too costly to prove in the warm-up.
            self.channel.end()
            self._give_up(name, error)
            return target.tuning.usual_seconds
        return len(batch) * target.tuning.usual_seconds

    def _judge_batch(self, target: Target, batch: list[Candidate]) -> None:
        """The earlier stages go first, so that the graphs that they promote join the rest."""
        last = [_Run(each) for each in batch if not each.stage]
        for run in self._judged(target, [_Run(each) for each in batch if each.stage]):
            graph = run.candidate.graph
            is_drawn = (graph.digest >> 40) % _CODE_PROMOTED_ONE_IN == 0
            # A slow graph has symbolic shapes or recompiles, which cost more at each stage.
            is_quick = run.seconds <= target.tuning.usual_seconds
            is_due = is_quick and (is_drawn or not graph.has_code)
            if run.worth and run.verdict.tested and is_due and not self._change:
                run.candidate = run.candidate._replace(stage="")
                last.append(run)
            else:
                self._count(target, run)
        for run in self._judged(target, last):
            self._count(target, run)

    def _judged(self, target: Target, runs: list[_Run]) -> Iterator[_Run]:
        shares_cost = target.tuning.batched or target.tuning.pack_nodes
        together: list[_Run] = []
        alone: list[_Run] = []  # As a graph that has drawn the user's settings must be.
        for run in runs:
            shares = shares_cost and not is_thorough(target, [run.candidate.graph])
            (together if shares else alone).append(run)
        for part in filter(None, [together, *([each] for each in alone)]):
            self._judge_together(target, part)
            yield from part

    def _judge_together(self, target: Target, runs: list[_Run]) -> None:
        batch, compiles = [run.candidate for run in runs], [Compile() for _ in runs]
        seconds = target.time_limit * (1 if target.tuning.batched or len(runs) > 1 else ALONE)
        self.channel.begin(pickle.dumps(batch), seconds)
        start = _cpu_seconds()
        verdicts = self._verdicts(target, batch, compiles)
        self.channel.end()
        # Reference runs, excuses and C++ builds are shared out in proportion to the compiles.
        overhead = (_cpu_seconds() - start) / (sum(each.seconds for each in compiles) or 1)
        overhead = min(max(overhead, 1), _MOST_OVERHEAD)
        for run, verdict, compiled in zip(runs, verdicts, compiles, strict=True):
            run.verdict = verdict
            run.seconds += compiled.seconds * overhead or target.tuning.usual_seconds
            self._choosers[target.name].note(run.candidate, verdict, compiled.seconds)
            passed = run.outcome is Outcome.VALID
            patch = self.note_marks(
                target.name, run.candidate, compiled.marks, passed, verdict.variant
            )
            if not run.candidate.lineage.startswith(FINDING):
                for candidate, its_verdict in self._faulty_parts(target, run.candidate, verdict):
                    self._report(target, candidate, its_verdict, patch)
            if compiled.hits:
                self._claim(target, run, np.concatenate(compiled.hits))

    def _faulty_parts(
        self, target: Target, candidate: Candidate, verdict: Verdict
    ) -> list[tuple[Candidate, Verdict]]:
        """Of independent parts, those that fail alone, so that one's fault hides no other's."""
        program = candidate.graph.program()
        is_divisible = verdict.fault and verdict.kind not in DEATHS and not self._change
        groups = slices.components(program) if is_divisible and can_pack(program) else []
        if len(groups) < 2 or target.eager or target.panels:
            return [(candidate, verdict)]
        routed = candidate._replace(variant=verdict.variant)
        batch = [routed._replace(graph=each) for each in passes.parts(program, groups)]
        self.channel.begin(pickle.dumps(batch), target.time_limit)
        compiles = [Compile() for _ in batch]
        found = list(zip(batch, self._verdicts(target, batch, compiles), strict=True))
        self.channel.end()
        for hits in (hits for each in compiles for hits in each.hits):
            self.collector.reopen(hits)
        return [pair for pair in found if pair[1].fault] or [(candidate, verdict)]

    def _verdicts(
        self, target: Target, batch: list[Candidate], compiles: list[Compile]
    ) -> list[Verdict]:
        noted: list[tuple[Compile, Iterator[str]]] = []

        @contextmanager
        def watching(compiled: Compile, patience: float | None = None) -> Iterator[None]:
            self._take()  # Drops the sites of the reference runs, which are not this target's.
            self._combinations.take()
            start = time.process_time()  # A compiler may work in threads of its own.
            try:
                left = patience and patience - compiled.seconds
                with self._tracer.recording(), self.marking(compiled.marks), giving_up_after(left):
                    yield
            finally:
                sites, seconds = self._judge.voters.take()
                if not self.config.settings.repeatable:
                    compiled.seconds += time.process_time() - start + seconds
                compiled.hits += [self._take(), sites]
                noted.append((compiled, self._combinations.take()))

        graphs = [candidate.graph for candidate in batch]
        quick = not is_thorough(target, graphs)
        limit = target.time_limit * (1 if target.tuning.batched else ALONE)
        packs = Packs(batch, watching, lambda case: self.channel.begin(case, limit))
        try:
            verdicts = self._judge.judge(
                target.name,
                graphs,
                lambda at: watching(compiles[at], self._patience(target, graphs[at])),
                quick=quick,
                packs=None if self._change else packs,  # A pack's marks would have no owner.
                routes=[each.route for each in batch],
            )
            for compiled, names in noted:
                compiled.hits.append(self._combinations.sites(target.name, names))
        except (MemoryError, NoContext, UnusableTarget):
            raise
        except Exception:
            if len(batch) == 1:
                self.channel.send(OurBug(traceback.format_exc(), batch[0].graph))
                return [Verdict(Outcome.BUG)]
        else:
            packs.share_out(graphs, verdicts, compiles, self._familiarity[target.name])
            for position, graph, verdict in packs.faults:
                self._report(target, batch[position]._replace(graph=graph), verdict)
            return [_given_up(each) if TOO_SLOW in each.message else each for each in verdicts]
        return [
            self._verdicts(target, [candidate], [compiled])[0]
            for candidate, compiled in zip(batch, compiles, strict=True)
        ]

    def _patience(self, target: Target, graph: Graph) -> float | None:
        is_waited_for = (graph.digest >> 48) % _WAITED_FOR_ONE_IN == 0
        return None if is_waited_for or self.config.settings.repeatable else target.tuning.patience

    def _take(self) -> Sites:
        if self.library.gpus:
            self.library.gpus.after_run(self.collector)
        return self.take()

    def _report(
        self, target: Target, candidate: Candidate, verdict: Verdict, patch: str = ""
    ) -> None:
        stage = candidate.route.stage
        suspect = Suspect(
            candidate.graph, target.name, verdict, candidate.lineage, stage, patch=patch
        )
        if verdict.fault:
            self.channel.send(suspect)
        elif verdict.dismissed or verdict.unexamined:
            self.channel.send(Excused(verdict.dismissed or UNEXAMINED, suspect))

    def _claim(self, target: Target, run: _Run, hits: Sites) -> None:
        """Keeps a graph that passed and has new sites. Those of any other stay open."""
        graph, verdict = without_value_steps(run.candidate.graph), run.verdict
        if run.outcome is not Outcome.VALID:
            self.collector.reopen(hits)
        # No second run confirms the sites, since that would halve the graphs that are tested.
        elif len(sites := self.config.seen.claim(hits)):
            run.kept = True
            run.worth += self._combinations.worth(sites)
            entry = Entry(target.name, graph, run.candidate.lineage, target.tuning.usual_seconds)
            self.channel.send(Kept(entry, sites))
            tried = (verdict.variant,)
            self.channel.send(Compared(target.name, graph.digest, tried, verdict.compared, True))

    def _count(self, target: Target, run: _Run) -> None:
        """Once for each graph, after the last of its stages."""
        candidate, verdict, early = run.candidate, run.verdict, bool(run.candidate.stage)
        self.config.stats[target.name].count(
            self.page,
            candidate,
            run.outcome,
            kept=run.kept,
            fell_back=verdict.fell_back and run.outcome is Outcome.UNSUPPORTED,
            unexamined=verdict.unexamined,
            early=early,
            compiled=not early and verdict.tested and verdict.kind in (None, *WRONG_RESULTS),
        )
        passed = run.outcome is Outcome.VALID
        # An earlier stage, or a variant with other settings, may lack the fault.
        if verdict.fault or (passed and not early and verdict.variant in target.everyday):
            self.note_triggers(candidate.graph, target.name, verdict.fault)
        seconds = min(run.seconds, _MOST_CHARGED * target.tuning.usual_seconds)
        self.proposers[target.name].reward(candidate, seconds, passed, run.worth)


def _given_up(verdict: Verdict) -> Verdict:
    return Verdict(Outcome.UNSUPPORTED, Kind.HANG, TOO_SLOW, verdict.variant, dismissed=TOO_SLOW)


def _for_retries(target: Target) -> Target:
    """Packs would take several more deaths to find the graph that kills a worker."""
    tuning = target.tuning
    return target if tuning.batched else replace(target, tuning=replace(tuning, pack_nodes=0))


def _cpu_seconds() -> float:
    """Of this process, and of the children that it has waited for."""
    return sum(os.times()[:4])


def is_thorough(target: Target, graphs: Sequence[Graph]) -> bool:
    """Whether the batch gets the user's settings. The digest's low bits choose the variant."""
    draw = (graphs[0].digest >> 16) % 1000 / 1000
    return draw * sum(map(len, graphs)) < target.tuning.thorough_share
