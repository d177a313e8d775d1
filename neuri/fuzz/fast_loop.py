"""The fast loop: propose a graph, run it eagerly, and keep it if it reaches new sites."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from neuri.coverage import Collector, Sites
from neuri.coverage._native import KERNEL_SITES, PYTHON_SITES
from neuri.coverage.tracer import Tracer
from neuri.fuzz.heuristics import sweeps
from neuri.fuzz.loop import MUTANT_SECONDS, SEED_SECONDS, Loop, describe_case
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
# How many graphs are proposed at once. A larger batch gains little more.
_BATCH_SIZE = 64


class FastLoop(Loop):
    def __init__(self, config: Config) -> None:
        library, collector = config.library, Collector(config.seen)
        # The tracer instruments modules as they are imported, so it comes first.
        in_python = library.call_seconds >= _PYTHON_CALL_SECONDS
        change = None if config.settings.leaves_out(library.eager) else config.focus.change
        folders, marked = (
            library.python_folders() if in_python else [],
            change.marked_lines() if change else None,
        )
        self._tracer = Tracer(folders, collector, marked) if in_python or change else None
        super().__init__(config, collector, self._tracer if change else None)
        self._patch = ""  # See `Suspect.patch`. Of the last candidate.
        # Where a call costs milliseconds, shrinking and sweeping cost more than they bring.
        self._follows_up = config.search.guided and not (in_python or config.focus.change)
        [(self._target, self._stats)] = config.stats.items()
        self._proposer = Proposer(config, self.backend, self.catalogue, self._target)
        self.proposers[self._target] = self._proposer
        # Variants that reached sites of their own while another graph was being shrunk.
        self._by_products: list[Candidate] = []
        self._unswept: list[Parent] = []
        self._new_sites = 0  # Of the last candidate.
        self._unrepeated = np.zeros(config.seen.native_sites + PYTHON_SITES + KERNEL_SITES, bool)
        self._batch_size = 1 if in_python else _BATCH_SIZE
        self._batch_start = self._spent = 0.0
        self._runs_left = 0  # In this time slice.
        self.arm()

    def run_slice(self, work: TimeSlice) -> float:
        self._runs_left, self._spent, self._batch_start = work.runs, 0.0, self.clock()
        for batch in self._batches(work.seed):
            self._run_batch(batch)
            is_sweep = bool(batch) and batch[0].origin == "sweep"
            if self._runs_left <= 0 or (self._spent >= work.seconds and not is_sweep):
                break
        return self._spent

    def _run_batch(self, batch: list[Candidate]) -> None:
        """Does each step for all graphs before the next step.

        A run drives our code and data out of the processor's caches, so whatever we do between two
        runs costs about twice as much as it does in a loop of its own.
        """
        cases, clock = [describe_case(each) for each in batch], self.clock
        results = []
        last = clock()
        shared = (last - self._batch_start) / max(len(batch), 1)
        for candidate, case in zip(batch, cases, strict=True):
            outcome, now = self._try(candidate, case), clock()
            results.append((candidate, now - last + shared, outcome, self._new_sites))
            last = now
        self._batch_start = last
        for candidate, seconds, outcome, new_sites in results:
            cost = seconds or self._estimate(candidate.graph)
            self._proposer.reward(candidate, cost, outcome is Outcome.VALID, new_sites)
            self._spent += cost
        self._runs_left -= len(batch)

    def run_case(self, graph: Graph, case: bytes, seconds: float) -> Result:
        if self._tracer is None:
            return super().run_case(graph, case, seconds)
        with self._tracer.recording():
            return super().run_case(graph, case, seconds)

    def _estimate(self, graph: Graph) -> float:
        """The rough CPU seconds of a run, for a campaign that must not depend on the clock."""
        return self.library.call_seconds * (1 + len(graph)) + 5e-9 * graph.elements

    def _batches(self, random_seed: int) -> Iterator[list[Candidate]]:
        """Seeds and follow-ups run alone, since what comes next depends on their results."""
        proposer = self._proposer
        for place in self._stats.places(SEED, len(self.config.seeds)):
            seed = self._last_seed = self.config.seeds[place]
            for array in seed.arrays:
                find_arrays_in(array.parent)
            proposer.take(candidate := Candidate(seed.graph, SEED, False, None, of_seed(seed.path)))
            yield [candidate]
        proposals = filter(self._take, proposer.candidates(random_seed))
        while batch := self._next_batch(proposals):
            # A death loses the rest of its batch, so what is proposed only once goes first.
            yield sorted(batch, key=lambda each: proposer.source_of[each.origin].droppable)
            while self._by_products or self._unswept:
                for each in [self._by_products.pop()] if self._by_products else self._sweep():
                    self._new_sites = 0
                    if self._take(each):
                        yield [each]

    def _next_batch(self, proposals: Iterator[Candidate]) -> list[Candidate]:
        batch = []
        for candidate in islice(proposals, min(self._batch_size, self._runs_left)):
            batch.append(candidate)
            if self._proposer.source_of[candidate.origin].takes_feedback:
                break
        return batch

    def _take(self, candidate: Candidate) -> bool:
        """Says whether it is worth running."""
        self._proposer.take(candidate)
        return self.config.focus.accepts(candidate.graph) and not self.avoids(
            candidate, self._target
        )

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

    def _try(self, candidate: Candidate, case: bytes) -> Outcome:
        self._new_sites, is_seed = 0, candidate.origin == SEED
        seconds = SEED_SECONDS if is_seed else MUTANT_SECONDS
        if self._watch:
            marks: set[int] = set()
            with self.marking(marks):
                result = self.run_case(candidate.graph, case, seconds)
            passed = result.outcome is Outcome.VALID
            typed = (
                candidate._replace(graph=self.typed(candidate.graph))
                if passed and marks
                else candidate
            )
            self._patch = self.note_marks(self._target, typed, marks, passed)
        else:
            result = self.run_case(candidate.graph, case, seconds)
        outcome, sites = result.outcome, self.take()
        if outcome is not Outcome.VALID:
            self.collector.reopen(sites)
            self._refused(candidate, result)
        elif (len(sites) and len(sites := self._worth_confirming(sites))) or is_seed:
            typed = candidate._replace(graph=self.typed(candidate.graph))
            self._new_sites = self._admit(typed, sites)
        self._stats.count(self.page, candidate, outcome, candidate.checked, self._new_sites > 0)
        return outcome

    def _worth_confirming(self, sites: Sites) -> Sites:
        """Puts off the sites that failed to repeat the last time, for ever longer.

        Code that fills a cache runs on each miss and never in the second run. Its traps, and those
        second runs, would otherwise take a tenth of the time.
        """
        if (unrepeated := self._unrepeated[sites]).any():
            self._unrepeated[sites] = False
            self.collector.reopen(sites[unrepeated])
            return sites[~unrepeated]
        return sites

    def _refused(self, candidate: Candidate, result: Result) -> None:
        graph = candidate.graph
        if result.outcome is Outcome.FAULT:
            verdict = eager_verdict(result)
            self.channel.send(
                Suspect(graph, self._target, verdict, candidate.lineage, patch=self._patch)
            )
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
        self._unrepeated[sites] = True
        sites = self.collector.take()
        self._unrepeated[sites] = False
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
        if (
            follows_up
            and len(sites) >= sweeps.LEAST_SITES
            and not self.config.focus.strangers(graph)
        ):
            self._unswept.append(Parent(graph, find.lineage))
        if len(sites) or is_seed:
            self.channel.send(Kept(Entry(self._target, graph, find.lineage, cost), sites))
        return len(sites)

    def _shrink(self, find: Candidate, sites: Sites) -> Graph:
        wanted, parent = set(sites.tolist()), Parent(find.graph, find.lineage)

        def keeps_sites(variant: Graph) -> bool:
            if not self.config.focus.accepts(variant):
                return False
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
