"""The fast loop: propose a graph, run it eagerly, and keep it if it reaches new sites."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from neuri.coverage import Collector, Sites
from neuri.coverage.tracer import Tracer
from neuri.fuzz.heuristics import sweeps
from neuri.fuzz.loop import MUTANT_SECONDS, SEED_SECONDS, Loop
from neuri.fuzz.messages import Config, Rejected, SetAside, TimeSlice
from neuri.fuzz.proposer import Proposer
from neuri.fuzz.sources.base import Candidate, Parent
from neuri.graph import Graph, find_arrays_in
from neuri.graph.lineage import SEED, of_seed
from neuri.graph.outcome import Outcome, Result
from neuri.graph.reducer import shrink
from neuri.store import Entry
from neuri.store.changes import Kept
from neuri.triage import Suspect, eager_verdict

# Shrinking a find pays only through its later mutants, so it gets few runs.
_MOST_SHRINK_ATTEMPTS = 12
# A one-node find is shrunk only if it is as slow as this many usual calls.
_SLOW_CALLS = 100
# A library whose calls take this long spends that time in Python, so its arcs count too.
_PYTHON_CALL_SECONDS = 1e-3
# What one trap adds to a run.
_TRAP_SECONDS = 5e-6


class FastLoop(Loop):
    def __init__(self, config: Config) -> None:
        library, collector = config.library, Collector(config.seen)
        # The tracer instruments modules as they are imported, so it comes first.
        in_python = library.call_seconds >= _PYTHON_CALL_SECONDS
        self._tracer = Tracer(library.python_folders(), collector) if in_python else None
        super().__init__(config, collector)
        # Where a call costs milliseconds, shrinking and sweeping cost more than they bring.
        self._follows_up = config.search.guided and not in_python
        [(self._target, self._stats)] = config.stats.items()
        self._proposer = Proposer(config, self.backend, self.catalogue, self._target)
        self.proposers[self._target] = self._proposer
        # Variants that reached sites of their own while another graph was being shrunk.
        self._by_products: list[Candidate] = []
        self._unswept: list[Parent] = []
        self._new_sites = 0  # Of the last candidate.
        self.arm()

    def run_slice(self, work: TimeSlice) -> float:
        repeatable = self.config.settings.repeatable
        runs, spent, last = 0, 0.0, self.clock()
        for candidate in self._candidates(work.seed):
            self._proposer.take(candidate)
            self._new_sites = 0
            if candidate.origin != SEED and self.avoids(candidate, self._target):
                continue
            outcome, now = self._try(candidate), self.clock()
            cost, last = self._estimate(candidate.graph) if repeatable else now - last, now
            self._proposer.reward(candidate, cost, outcome is Outcome.VALID, self._new_sites)
            runs, spent = runs + 1, spent + cost
            if runs >= work.runs or (spent >= work.seconds and candidate.origin != "sweep"):
                break
        return spent

    def run(self, candidate: Candidate, seconds: float = MUTANT_SECONDS) -> Result:
        if self._tracer is None:
            return super().run(candidate, seconds)
        with self._tracer.recording():
            return super().run(candidate, seconds)

    def _estimate(self, graph: Graph) -> float:
        """The rough CPU seconds of a run, for a campaign that must not depend on the clock."""
        return self.library.call_seconds * (1 + len(graph)) + 5e-9 * graph.elements

    def _candidates(self, random_seed: int) -> Iterator[Candidate]:
        for place in self._stats.places(SEED, len(self.config.seeds)):
            seed = self._last_seed = self.config.seeds[place]
            for array in seed.arrays:
                find_arrays_in(array.parent)
            yield Candidate(seed.graph, SEED, False, None, of_seed(seed.path))
        for candidate in self._proposer.candidates(random_seed):
            yield candidate
            while self._by_products or self._unswept:
                yield from [self._by_products.pop()] if self._by_products else self._sweep()

    def _sweep(self) -> Iterator[Candidate]:
        def may_run(variant: Graph) -> bool:
            return not self._proposer.has_tried(variant) and not self.library.refusal(variant)

        swept = self._unswept.pop()
        sweep = sweeps.sweep(swept.graph, bool(self.library.idioms.view), may_run)
        with suppress(StopIteration):
            variant = next(sweep)
            while True:
                yield swept.child(variant, "sweep", False)
                variant = sweep.send(self._new_sites)

    def _try(self, candidate: Candidate) -> Outcome:
        result = self.run(candidate, _limit(candidate))
        outcome, sites = result.outcome, self.collector.take()
        if outcome is not Outcome.VALID:
            self.collector.reopen(sites)
            self._refused(candidate, result)
        elif len(sites) or candidate.origin == SEED:
            typed = candidate._replace(graph=self.typed(candidate.graph))
            self._new_sites = self._admit(typed, sites)
        self._stats.count(self.page, candidate, outcome, candidate.checked, self._new_sites > 0)
        return outcome

    def _refused(self, candidate: Candidate, result: Result) -> None:
        graph = candidate.graph
        if result.outcome is Outcome.FAULT:
            verdict = eager_verdict(result)
            self.channel.send(Suspect(graph, self._target, verdict, candidate.lineage))
        if candidate.origin == SEED:
            self.channel.send(Rejected(self._last_seed.path, result.message))
        elif candidate.checked and result.node is not None:
            rule = self.catalogue.strike(graph, result.node)
            if rule is not None:
                self._retest(rule, candidate)

    def _retest(self, rule: int, refused: Candidate) -> None:
        fails = self.catalogue.fails_alone(
            rule, lambda call: self.run(refused._replace(graph=call))
        )
        self.collector.rearm(self.collector.take())
        if fails:
            self.channel.send(SetAside(rule, self.catalogue.rules[rule].text.partition("\n")[0]))

    def _admit(self, find: Candidate, sites: Sites) -> int:
        """Runs the graph again, keeps it for the sites that it reaches again, and counts those.

        Its other sites were the library's lazy initialisation.
        """
        graph, is_seed = find.graph, find.origin == SEED
        self.collector.rearm(sites)
        start = self.clock()
        result = self.run(find, _limit(find))
        cost = max(self.clock() - start - len(sites) * _TRAP_SECONDS, self._estimate(graph))
        sites = self.collector.take()
        if result.outcome is not Outcome.VALID:
            self.collector.reopen(sites)
            return 0
        if not len(sites) and not is_seed:
            return 0
        follows_up = self._follows_up and find.origin not in (SEED, "sweep")
        if follows_up and (len(graph) > 1 or cost > _SLOW_CALLS * self.library.call_seconds):
            graph = self._shrink(find, sites)
            cost *= self._estimate(graph) / self._estimate(find.graph)
        sites = self.config.seen.claim(sites)
        if follows_up and len(sites) >= sweeps.LEAST_SITES:
            self._unswept.append(Parent(graph, find.lineage))
        if len(sites) or is_seed:
            self.channel.send(Kept(Entry(self._target, graph, find.lineage, cost), sites))
        return len(sites)

    def _shrink(self, find: Candidate, sites: Sites) -> Graph:
        wanted, parent = set(sites.tolist()), Parent(find.graph, find.lineage)

        def keeps_sites(variant: Graph) -> bool:
            self.collector.rearm(sites)
            valid = self.run(find._replace(graph=variant)).outcome is Outcome.VALID
            reached = self.collector.take()
            others = np.array([*set(reached.tolist()) - wanted], np.uint32)
            (self.collector.rearm if valid else self.collector.reopen)(others)
            if valid and len(others):
                self._by_products.append(parent.child(variant, "shrink", False))
            return valid and len(reached) - len(others) == len(sites)

        graph, rules = find.graph, self.catalogue.rules
        attempts = min(2 * len(graph), _MOST_SHRINK_ATTEMPTS)
        return shrink(graph, rules, keeps_sites, attempts=attempts, annotate=self.typed)


def _limit(candidate: Candidate) -> float:
    return SEED_SECONDS if candidate.origin == SEED else MUTANT_SECONDS
