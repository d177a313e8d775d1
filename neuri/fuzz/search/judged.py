"""The slow loop: has the oracle judge batches of graphs, and keeps those that reach new code."""

import pickle
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field

import numpy as np

from neuri.coverage import Probe, Sites
from neuri.coverage.tracer import Tracer
from neuri.errors import UserError
from neuri.fuzz.ledger import BORROWED, GENERATE, RULE, Page
from neuri.fuzz.messages import (
    Briefing,
    Bug,
    Candidate,
    Dismissal,
    Found,
    Notice,
    Turn,
)
from neuri.fuzz.search.chooser import Chooser
from neuri.fuzz.search.favoured import FAVOURED_SHARES
from neuri.fuzz.search.firings import Firings
from neuri.fuzz.search.loop import Loop
from neuri.fuzz.search.proposer import MUTATE, Proposer
from neuri.fuzz.search.scheduler import Scheduler
from neuri.gpu import NoContext
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.oracle import Judge, Verdict
from neuri.oracle.peers import Coverage
from neuri.process import Channel
from neuri.stages.target import ALONE, Target
from neuri.store import Entry
from neuri.triage import Suspect

_MIX = {MUTATE: 0.4, GENERATE: 0.3, BORROWED: 0.2, RULE: 0.1}
# What a rewrite that fires is worth, in new sites.
_FIRING_SITES = 15
# Of the most nodes that a graph may have, the share that a parent may, to leave room for mutants.
_PARENT_SHARE = 0.6


@dataclass
class _Compile:
    """What compiling one graph of a batch reached, and cost."""

    hits: list[Sites] = field(default_factory=list)
    seconds: float = 0.0


class JudgedLoop(Loop):
    def __init__(self, briefing: Briefing) -> None:
        library, probe = briefing.library, Probe(briefing.seen)

        self._targets = {name: library.targets[name] for name in briefing.ledgers}
        compiles = not all(target.eager for target in self._targets.values())
        # The tracer instruments modules as they are imported, so it comes first.
        self._tracer = Tracer(library.python_folders() if compiles else [], probe)
        super().__init__(briefing, probe)
        coverage = Coverage(briefing.numbering, briefing.seen, library.python_folders())
        self._judge = Judge(
            library, briefing.settings.cache, self.catalogue.rules, [briefing.arrays], coverage
        )
        self._eager_corpus = Scheduler()
        self._firings = {name: Firings() for name in self._targets}
        self._unusable: dict[str, str] = {}
        self._announced: set[str] = set()  # The targets whose notices this worker has sent.
        for name in briefing.ledgers:
            self._warm_up(name)
            is_compiler = not (self._targets[name].eager or self._targets[name].panels)
            self.proposers[name] = Proposer(
                self.catalogue,
                self.backend,
                briefing,
                name,
                _MIX | FAVOURED_SHARES if is_compiler else _MIX,
                round(_PARENT_SHARE * self._targets[name].most_nodes),
                self._eager_corpus,
                self._targets[name].most_nodes,
            )
        self._choosers = {
            name: Chooser(self, self._judge, library, each) for name, each in self._targets.items()
        }
        if compiles:
            self.arm()

    def _warm_up(self, target: str) -> None:
        """A target that lacks something, such as a C++ compiler, stops only those who named it."""
        try:
            self._judge.warm_up(target)
        except UserError as error:
            if target in self.briefing.settings.targets:
                raise
            self._unusable[target] = str(error)

    def learn_entry(self, entry: Entry) -> None:
        if entry.target != self.briefing.library.eager:
            super().learn_entry(entry)
        elif entry.origin == "seed":
            for name, proposer in self.proposers.items():
                proposer.add_parent(entry, self._targets[name].usual_seconds)
        else:
            self._eager_corpus.add(entry.graph, entry.lineage, entry.cost)

    def play(self, turn: Turn, channel: Channel, page: int) -> float:
        if turn.target in self._unusable:
            channel.send(Notice(f"going on without {turn.target}: {self._unusable[turn.target]}"))
            return 0.0
        target = self._targets[turn.target]
        if turn.target not in self._announced:
            self._announced.add(turn.target)
            for notice in self._judge.executor.notices(target):
                channel.send(Notice(notice))
        counters = self.briefing.ledgers[turn.target].page(page)
        batch = turn.batch or self._choosers[turn.target].batch(turn, channel, counters)
        for part in filter(None, [batch] if target.batched else [[each] for each in batch]):
            self._judge_together(turn.target, part, channel, counters)
        return len(batch) * target.usual_seconds

    def _judge_together(
        self, name: str, batch: Sequence[Candidate], channel: Channel, counters: Page
    ) -> None:
        target, proposer = self._targets[name], self.proposers[name]
        compiles = [_Compile() for _ in batch]
        seconds = target.time_limit * (1 if target.batched else ALONE)
        channel.begin(pickle.dumps(tuple(batch)), seconds)
        verdicts = self._verdicts(name, batch, compiles, channel)
        channel.end()
        for candidate, verdict, compiled in zip(batch, verdicts, compiles, strict=True):
            kept = self._conclude(name, candidate, verdict, compiled.hits, channel, counters)
            ran = verdict.tested and not verdict.fault
            proposer.reward(candidate, compiled.seconds or target.usual_seconds, ran, kept)
            if not candidate.graph.program().modes:  # Control flow is slow whatever is in it.
                self._choosers[name].costs.note(candidate.graph, compiled.seconds)

    def _verdicts(
        self, target: str, batch: Sequence[Candidate], compiles: list[_Compile], channel: Channel
    ) -> list[Verdict]:
        @contextmanager
        def watching(position: int) -> Iterator[None]:
            self._take()  # The reference runs are no news of this target.
            start = time.process_time()  # A compiler may work in threads of its own.
            try:
                with self._tracer.recording():
                    yield
            finally:
                sites, seconds = self._judge.voters.take()
                if not self.briefing.settings.repeatable:
                    compiles[position].seconds += time.process_time() - start + seconds
                compiles[position].hits += [self._take(), sites]

        around = (lambda _: nullcontext()) if self._targets[target].eager else watching
        graphs = [candidate.graph for candidate in batch]
        try:
            quick = not is_thorough(self._targets[target], graphs)
            return self._judge.judge(target, graphs, around, quick=quick)
        except (MemoryError, NoContext):
            raise
        except Exception:
            if len(batch) == 1:
                channel.send(Bug(traceback.format_exc(), batch[0].graph))
                return [Verdict(Outcome.BUG)]
        return [
            self._verdicts(target, [candidate], [compiled], channel)[0]
            for candidate, compiled in zip(batch, compiles, strict=True)
        ]

    def _take(self) -> Sites:
        if gpus := self.briefing.library.gpus:
            gpus.after_run(self.probe)
        return self.probe.take()

    def _conclude(
        self,
        target: str,
        candidate: Candidate,
        verdict: Verdict,
        hits: list[Sites],
        channel: Channel,
        counters: Page,
    ) -> int:
        """Gives what the graph earned, in new sites."""
        graph, origin = candidate.graph, candidate.origin
        outcome = verdict.outcome
        # It cannot be told whether a refusal is of an operator or of the control flow around it.
        if (support := self._choosers[target].support) and not graph.program().modes:
            support.note(graph, verdict, verdict.variant == self._targets[target].variants[0])
        if outcome is Outcome.VALID and not verdict.tested:
            outcome = Outcome.UNSUPPORTED
            if verdict.fell_back:
                counters.count_fall_back(origin)
        counters.count(origin, outcome, False, len(graph))
        if outcome is Outcome.VALID:
            counters.count_training(origin, graph)
        if verdict.fault:
            channel.send(Suspect(graph, target, verdict, candidate.lineage))
        elif verdict.dismissed:
            channel.send(Dismissal(verdict.dismissed))
        if not hits:
            return 0
        sites = np.concatenate(hits)
        if outcome is not Outcome.VALID:
            self.probe.reopen(sites)
            return 0
        # Not confirmed by a second run, which would halve the number of graphs that are tested.
        sites = self.briefing.seen.claim(sites)
        first_firings, rewarded = self._firings[target].note(verdict.fired)
        if len(sites) or first_firings:
            entry = Entry(target, graph, candidate.lineage, self._targets[target].usual_seconds)
            channel.send(Found(entry, sites))
            counters.count_kept(origin)
        return len(sites) + rewarded * _FIRING_SITES


def is_thorough(target: Target, graphs: Sequence[Graph]) -> bool:
    """Other bits of the digest pick the variant."""
    die = (graphs[0].digest >> 16) % 1000 / 1000
    return die * sum(map(len, graphs)) < target.thorough_share
