"""Picks the graphs that a judged target gets.

Judging a graph costs hundreds of eager runs, so several rivals are proposed for each one taken.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from random import Random

from neuri.fuzz.heuristics.costs import Costs
from neuri.fuzz.heuristics.rate_limits import RateLimits
from neuri.fuzz.loop import Loop
from neuri.fuzz.messages import TimeSlice
from neuri.fuzz.prefilter import Prefilter
from neuri.fuzz.sources.base import Candidate, Source
from neuri.fuzz.sources.rescaling import ENLARGED_SHARE, enlarged
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.graph.value_steps import with_value_steps
from neuri.oracle import Judge, Verdict
from neuri.stages.target import Target

_PROPOSALS_PER_PLACE, _PROPOSALS_PER_VOTE = 4, 12
_PREFILTERED = 24  # The most graphs that the prefilter tries for one place in a batch.
_PREFILTER_SECONDS = 20  # The time limit of each.
# Of the graphs that could stop at an earlier stage, this share goes to the last one at once.
_LAST_STAGE_SHARE = 0.15
# Such a graph takes this much of a place, so that enough others share the last stage's C++ build.
_EARLY_ROOM = 0.25
_VARIANT_SHARE = 0.5  # Of the graphs that ask for a variant, the share that gets it.
_CHANGE_VARIANT_SHARE = 0.75  # The same if the campaign is aimed at a change.
_MOST_UNSUITED = 2000  # So that a batch ends even if no graph suits the variants that were named.
# CPU seconds of an eager run. The oracle may need hundreds, as of a layer with millions of weights.
_SLOWEST_RUN = 0.04
_LEAST_NOVELTY = 1e-3  # So that support and cost still decide among rivals with nothing new.


class Chooser:
    def __init__(self, loop: Loop, judge: Judge, target: Target) -> None:
        self._loop = loop
        self._judge = judge
        self._target = target
        self._proposer = loop.proposers[target.name]
        self._variants = loop.config.settings.variants
        self._unsuited = 0  # Graphs in a row that suited none of those.
        self._tuning = tuning = target.tuning
        self._rivals = (_PROPOSALS_PER_VOTE if target.panels else _PROPOSALS_PER_PLACE) - 1
        self._costs = Costs(tuning.usual_seconds)
        self._support = self._proposer.support
        self._rate_limits = RateLimits(tuning.rate_limits) if tuning.rate_limits else None
        self._prefilter = Prefilter(judge, loop.library, target) if tuning.prefilter else None

    def batch(self, work: TimeSlice) -> list[Candidate]:
        loop, tuning, proposer = self._loop, self._tuning, self._proposer
        eligible, random = self._eligible(proposer.candidates(work.seed)), Random(work.seed)
        batch: list[Candidate] = []
        cost = max(tuning.usual_seconds, proposer.context.yields.mean_seconds())
        size = min(work.runs, tuning.batch_size, math.ceil(work.seconds / cost))
        rivals = self._eligible(proposer.candidates(random.getrandbits(64), rivals=True))
        start, self._unsuited = loop.clock(), 0
        while _room_of(batch) < size and len(batch) < work.runs and (best := next(eligible, None)):
            source = proposer.source_of[best.origin]
            if self._competes(best):
                best = max([best, *islice(rivals, self._rivals)], key=self._promise)
                best = self._sometimes_enlarged(best, random)
            elif source.prefiltered and self._prefilter:
                best = self._lead(self._prefilter, source, random) or best
            proposer.take(best := self._routed(best, random))
            if self._target.panels and best.checked and not self._variants:
                batch.append(best)  # The vote judges refusals too.
            elif self._runs_quickly(best):
                typed = best._replace(graph=loop.typed(best.graph))
                if self._variants:
                    batch += map(self._with_many_values, self._in_wanted_variant(typed, random))
                elif self._is_within_rate_limits(typed):
                    batch.append(self._with_many_values(typed))
            before, start = start, loop.clock()
            proposer.context.yields.spend(best.origin, start - before)
            if self._unsuited > _MOST_UNSUITED:
                break
        return batch

    def _runs_quickly(self, candidate: Candidate) -> bool:
        loop = self._loop
        for _ in range(2):  # The first run may have paid for loading a kernel.
            start = loop.clock()
            if loop.run(candidate).outcome is not Outcome.VALID:
                return False
            if not self._target.is_compiler or loop.clock() - start <= _SLOWEST_RUN:
                return True
        return False

    def _in_wanted_variant(self, candidate: Candidate, random: Random) -> list[Candidate]:
        """Empty if none of the variants that the user named suits it."""
        self._loop.begin(candidate, self._target.time_limit)
        suitable = self._judge.variants(self._target.name, candidate.graph)
        self._loop.channel.end()
        if not (wanted := [each for each in suitable if each in self._variants]):
            self._unsuited += 1
            return []
        self._unsuited, variant = 0, random.choice(wanted)
        stage = candidate.stage if variant in self._tuning.early_variants else ""
        return [candidate._replace(variant=variant, stage=stage)]

    def _with_many_values(self, candidate: Candidate) -> Candidate:
        def runs(graph: Graph) -> bool:
            return self._loop.run(candidate._replace(graph=graph)).outcome is Outcome.VALID

        # Dynamo alone leaves the values to eager mode's kernels.
        is_bare = candidate.stage == "dynamo" or self._loop.config.search.as_published
        families = () if is_bare else self._tuning.value_families
        return candidate._replace(graph=with_value_steps(candidate.graph, families, runs))

    def _sometimes_enlarged(self, candidate: Candidate, random: Random) -> Candidate:
        """The rules' own extents are too small for a compiler's vector loops."""
        if self._target.eager or self._target.panels or random.random() >= ENLARGED_SHARE:
            return candidate
        self._proposer.skip(candidate.graph)
        return enlarged(candidate, self._loop.catalogue.rules, random)

    def _routed(self, candidate: Candidate, random: Random) -> Candidate:
        """With the stage and the variant that it is to run in."""
        source = self._proposer.source_of[candidate.origin]
        stage = source.stage if candidate.stage is None else candidate.stage
        variant = source.variant if candidate.variant is None else candidate.variant
        share, to_last = _VARIANT_SHARE, 0 if stage == "dynamo" else _LAST_STAGE_SHARE
        if change := self._loop.config.focus.change:
            to_last = 0 if change.region.stage else to_last
            order = [*(each.name for each in self._target.stages), ""]
            stage = max(
                filter(order.__contains__, (change.region.stage, stage or order[0])),
                key=order.index,
                default="",
            )
            variant, share = (
                candidate.variant or change.region.variant or variant,
                _CHANGE_VARIANT_SHARE,
            )
        stops = self._target.may_stop_at(stage) and random.random() >= to_last
        is_given = variant and random.random() < share
        return candidate._replace(stage=stage if stops else "", variant=variant if is_given else "")

    def note(self, candidate: Candidate, verdict: Verdict, seconds: float) -> None:
        """Learns from the last stage what the graph's operators cost, and whether it has them."""
        graph = candidate.graph
        # Control flow is slow or refused whatever is in it, so it says nothing of the operators.
        if len(graph) and not (candidate.stage or graph.program().modes):
            self._costs.note(graph, seconds)
            if self._support:
                self._support.note(graph, verdict, verdict.variant == self._target.variants[0])

    def can_compare(self, graph: Graph) -> bool:
        """Relations say for themselves which modes and layouts suit them. They rewrite nodes."""
        if self._target.stages[-1].relations:
            return not graph.has_code
        return self._loop.library.can_compare(graph)

    def _competes(self, candidate: Candidate) -> bool:
        """Whether it has to be small, and to beat rivals."""
        source = self._proposer.source_of[candidate.origin]
        return not (source.aims_at_faults or self._loop.config.search.as_published)

    def _promise(self, rival: Candidate) -> float:
        # Without this factor refused operators would always win, since they stay novel for ever.
        chance = self._support.chance(rival.graph) if self._support else 1.0
        novelty = self._proposer.context.diversity.novelty(rival.graph) + _LEAST_NOVELTY
        return novelty * chance / self._costs.slowness(rival.graph)

    def _lead(self, prefilter: Prefilter, source: Source, random: Random) -> Candidate | None:
        """The first of the source's next graphs in which the prefilter sees a hint of a fault."""
        mutator, drawn = source.context.mutator(random), source.candidates(random)
        for candidate in self._eligible(filter(None, islice(drawn, _PREFILTERED))):
            if self._loop.run(candidate).outcome is Outcome.VALID:
                self._loop.begin(candidate, _PREFILTER_SECONDS)
                lead = prefilter.lead(candidate, mutator)
                self._loop.channel.end()
                if lead:
                    return lead
        return None

    def _is_within_rate_limits(self, candidate: Candidate) -> bool:
        if self._rate_limits is None:
            return True
        # Telling which variants suit a graph may run it.
        self._loop.begin(candidate, self._target.time_limit)
        variants = self._judge.drawn_variants(self._target.name, candidate.graph, candidate.route)
        self._loop.channel.end()
        return self._rate_limits.admit(variants)

    def _eligible(self, candidates: Iterable[Candidate]) -> Iterator[Candidate]:
        loop = self._loop
        for candidate in candidates:
            graph = candidate.graph
            # Steps outside the rules are left to the fast loop, which lends those that ran.
            if not candidate.checked:
                continue
            if len(graph) > self._tuning.most_nodes and self._competes(candidate):
                continue
            if not all(map(loop.backend.is_documented, graph.apis)):
                continue
            if not self.can_compare(graph):
                continue
            unsupported = self._support and self._support.avoids(graph)
            if unsupported or loop.avoids(candidate, self._target.name):
                self._proposer.take(candidate)
            else:
                yield candidate


def _room_of(batch: Iterable[Candidate]) -> float:
    return sum(_EARLY_ROOM if each.stage else 1 for each in batch)
