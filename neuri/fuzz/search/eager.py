"""The fast loop: propose a graph, run it eagerly, and keep it if it reaches new sites."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from neuri.coverage import Probe, Sites
from neuri.coverage.tracer import Tracer
from neuri.fuzz.ledger import GENERATE, RECORD, RULE, SEED, SHRINK, SWEEP, Page
from neuri.fuzz.messages import Briefing, Candidate, Found, Parent, Rejected, SetAside, Turn
from neuri.fuzz.search import sweeps
from neuri.fuzz.search.loop import MUTANT_SECONDS, SEED_SECONDS, Loop
from neuri.fuzz.search.proposer import MUTATE, Proposer
from neuri.fuzz.settings import Strategy
from neuri.graph import Graph, find_arrays_in, lineage
from neuri.graph.outcome import Outcome, Result
from neuri.graph.shrink import shrink
from neuri.process import Channel
from neuri.store import Entry
from neuri.triage import Suspect, eager_verdict

_MIX = {MUTATE: 0.5, RECORD: 0.25, RULE: 0.2, GENERATE: 0.05}
# An imported model may have hundreds of nodes.
_LARGEST_PARENT = 24
# Shrinking pays for itself only in later mutants, so it gets a few runs, and only where there is
# much to lose: several nodes, or a run as slow as so many calls.
_MOST_SHRINK_ATTEMPTS = 12
_SLOW_CALLS = 100
# A library whose calls take this long spends that time in Python, so its arcs count too.
_PYTHON_CALL_SECONDS = 1e-3
# What one trap adds to a run.
_TRAP_SECONDS = 5e-6


class EagerLoop(Loop):
    def __init__(self, briefing: Briefing) -> None:
        library, probe = briefing.library, Probe(briefing.seen)
        self._call_seconds = library.call_seconds
        # The tracer instruments modules as they are imported, so it comes first.
        in_python = library.call_seconds >= _PYTHON_CALL_SECONDS
        self._tracer = Tracer(library.python_folders(), probe) if in_python else None
        super().__init__(briefing, probe)
        [(self._target, self._ledger)] = briefing.ledgers.items()
        self._strategy = briefing.settings.strategy
        self._proposer = self.proposers[self._target] = Proposer(
            self.catalogue,
            self.backend,
            briefing,
            self._target,
            _MIX,
            _LARGEST_PARENT,
        )
        # Variants that reached sites of their own while another graph was being shrunk.
        self._by_products: list[Candidate] = []
        self._unswept: list[Parent] = []
        self._new_sites = 0  # Of the last candidate.
        self.arm()

    def play(self, turn: Turn, channel: Channel, page: int) -> float:
        counters = self._ledger.page(page)
        repeatable = self.briefing.settings.repeatable
        runs, spent, last = 0, 0.0, self.clock()
        for candidate in self._candidates(turn.seed):
            graph = candidate.graph
            self._proposer.take(candidate)
            self._new_sites = 0
            if candidate.origin != SEED and self.avoids(graph, candidate.checked, self._target):
                continue
            result, kept = self._try(candidate, channel, counters)
            self._new_sites, now = kept, self.clock()
            cost, last = self._estimate(graph) if repeatable else now - last, now
            self._proposer.reward(candidate, cost, result.outcome is Outcome.VALID, kept)
            runs, spent = runs + 1, spent + cost
            if runs >= turn.runs or (spent >= turn.seconds and candidate.origin != SWEEP):
                break
        return spent

    def run(self, graph: Graph, channel: Channel, seconds: float = MUTANT_SECONDS) -> Result:
        if self._tracer is None:
            return super().run(graph, channel, seconds)
        with self._tracer.recording():
            return super().run(graph, channel, seconds)

    def _estimate(self, graph: Graph) -> float:
        """CPU seconds for a run, roughly, for when the clock must not matter."""
        return self._call_seconds * (1 + len(graph)) + 5e-9 * graph.elements

    def _candidates(self, seed: int) -> Iterator[Candidate]:
        seeds = self.briefing.seeds
        while (place := self._ledger.cursor(SEED)) < len(seeds):
            self._ledger.move_cursor(SEED, place + 1)
            self._seed_path = seeds[place].path
            for array in seeds[place].arrays:
                find_arrays_in(array.parent)
            yield Candidate(
                seeds[place].graph, SEED, False, None, lineage.of_seed(seeds[place].path)
            )
        for candidate in self._proposer.candidates(seed):
            yield candidate
            while self._by_products or self._unswept:
                yield from [self._by_products.pop()] if self._by_products else self._sweep()

    def _sweep(self) -> Iterator[Candidate]:
        library = self.briefing.library

        def may_run(variant: Graph) -> bool:
            return not self._proposer.has_tried(variant) and not library.refusal(variant)

        swept = self._unswept.pop()
        sweep = sweeps.sweep(swept.graph, bool(library.idioms.view), may_run)
        with suppress(StopIteration):
            variant = next(sweep)
            while True:
                yield swept.child(variant, SWEEP, False)
                variant = sweep.send(self._new_sites)

    def _try(self, candidate: Candidate, channel: Channel, counters: Page) -> tuple[Result, int]:
        graph, origin = candidate.graph, candidate.origin
        counters.begin(origin, candidate.parent)
        self.lineage = candidate.lineage
        result = self.run(graph, channel, _limit(candidate))
        sites = self.probe.take()
        kept = 0
        if result.outcome is not Outcome.VALID:
            self.probe.reopen(sites)
            self._refused(candidate, result, channel)
        elif len(sites) or origin == SEED:
            kept = self._admit(candidate, sites, channel)
        counters.count(origin, result.outcome, candidate.checked, len(graph))
        if result.outcome is Outcome.VALID:
            counters.count_training(origin, graph)
        if kept:
            counters.count_kept(origin)
        return result, kept

    def _refused(self, candidate: Candidate, result: Result, channel: Channel) -> None:
        if result.outcome is Outcome.FAULT:
            channel.send(
                Suspect(candidate.graph, self._target, eager_verdict(result), self.lineage)
            )
        if candidate.origin == SEED:
            channel.send(Rejected(self._seed_path, result.message))
        elif candidate.checked and result.node is not None:
            index = self.catalogue.strike(candidate.graph, result.node)
            if index is not None:
                self._retest(index, channel)

    def _retest(self, index: int, channel: Channel) -> None:
        failing = self.catalogue.fails_alone(index, lambda call: self.run(call, channel))
        self.probe.rearm(self.probe.take())
        if failing:
            channel.send(SetAside(index, self.catalogue.rules[index].text.partition("\n")[0]))

    def _admit(self, candidate: Candidate, sites: Sites, channel: Channel) -> int:
        """Keeps the graph for the sites that it reaches again, and gives their number.

        The rest were lazy start-up work.
        """
        graph, is_seed = self.typed(candidate.graph), candidate.origin == SEED
        self.probe.rearm(sites)
        start = self.clock()
        result = self.run(graph, channel, _limit(candidate))
        cost = max(self.clock() - start - len(sites) * _TRAP_SECONDS, self._estimate(graph))
        sites = self.probe.take()
        if result.outcome is not Outcome.VALID:
            self.probe.reopen(sites)
            return 0
        if not len(sites) and not is_seed:
            return 0
        # Where a call costs milliseconds, further runs cost more than they save or find.
        follows_up = self._strategy is Strategy.GUIDED and self._call_seconds < _PYTHON_CALL_SECONDS
        follows_up &= candidate.origin not in (SEED, SWEEP)
        if follows_up and (len(graph) > 1 or cost > _SLOW_CALLS * self._call_seconds):
            smaller = self._shrink(graph, sites, channel)
            cost *= self._estimate(smaller) / self._estimate(graph)
            graph = smaller
        sites = self.briefing.seen.claim(sites)
        if follows_up and len(sites) >= sweeps.LEAST_SITES:
            self._unswept.append(Parent(graph, self.lineage))
        if len(sites) or is_seed:
            channel.send(Found(Entry(self._target, graph, self.lineage, cost), sites))
        return len(sites)

    def _shrink(self, graph: Graph, sites: Sites, channel: Channel) -> Graph:
        wanted = set(sites.tolist())

        def keeps_sites(variant: Graph) -> bool:
            self.probe.rearm(sites)
            valid = self.run(variant, channel).outcome is Outcome.VALID
            reached = self.probe.take()
            others = np.array([*set(reached.tolist()) - wanted], np.uint32)
            (self.probe.rearm if valid else self.probe.reopen)(others)
            if valid and len(others):
                self._by_products.append(Parent(graph, self.lineage).child(variant, SHRINK, False))
            return valid and len(reached) - len(others) == len(sites)

        rules = self.catalogue.rules
        attempts = min(2 * len(graph), _MOST_SHRINK_ATTEMPTS)
        return shrink(graph, rules, keeps_sites, attempts=attempts, annotate=self.typed)


def _limit(candidate: Candidate) -> float:
    return SEED_SECONDS if candidate.origin == SEED else MUTANT_SECONDS
