"""Picks the graphs that a judged target gets.

Judging a graph costs hundreds of eager runs, so several are proposed for each one that is taken.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from random import Random

from neuri.fuzz.ledger import BORROWED, HAZARD, NEAR_MISS, Page
from neuri.fuzz.messages import Candidate, Turn
from neuri.fuzz.search.costs import Costs
from neuri.fuzz.search.favoured import FAVOURED_SHARES
from neuri.fuzz.search.loop import Loop
from neuri.fuzz.search.rations import Rations
from neuri.fuzz.search.screen import Screen
from neuri.fuzz.search.support import Support
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.common.library import Library
from neuri.oracle import Judge
from neuri.process import Channel
from neuri.stages.target import Target

_PROPOSALS_PER_PLACE, _PROPOSALS_PER_VOTE = 4, 12
_SCREENED, _SCREEN_SECONDS = 24, 20  # Hazards for each that is compiled, and the limit of one.
_LEAST_NOVELTY = 1e-3  # Among rivals with nothing new, the rest still decides.


class Chooser:
    def __init__(self, loop: Loop, judge: Judge, library: Library, target: Target) -> None:
        self.costs = Costs(target.usual_seconds)
        self.support = Support() if target.has_limits else None
        self._loop = loop
        self._judge = judge
        self._target = target
        self._proposer = loop.proposers[target.name]
        self._rations = Rations(target.rate_limits) if target.rate_limits else None
        self._screen = Screen(judge, library, target) if target.prefilter else None

    def batch(self, turn: Turn, channel: Channel, counters: Page) -> list[Candidate]:
        loop, target, proposer = self._loop, self._target, self._proposer
        eligible, random = self._eligible(proposer.candidates(turn.seed)), Random(turn.seed)
        batch: list[Candidate] = []
        size = min(turn.runs, target.batch_size, math.ceil(turn.seconds / target.usual_seconds))
        while len(batch) < size and (best := next(eligible, None)):
            if best.origin not in FAVOURED_SHARES and not proposer.as_published:
                best = max([best, *self._rivals(eligible)], key=self._promise)
            elif best.origin == HAZARD and self._screen:
                best = self._lead(self._screen, random, channel) or best
            loop.lineage = best.lineage
            proposer.take(best)
            counters.begin(best.origin, best.parent)
            if target.panels and best.checked:
                batch.append(best)  # The vote judges refusals too.
            elif loop.run(best.graph, channel).outcome is Outcome.VALID:
                graph = loop.typed(best.graph)
                if self._is_within_rations(graph, channel):
                    batch.append(best._replace(graph=graph))
        return batch

    def _rivals(self, eligible: Iterator[Candidate]) -> Iterator[Candidate]:
        proposals = _PROPOSALS_PER_VOTE if self._target.panels else _PROPOSALS_PER_PLACE
        drawn = islice(eligible, 8 * proposals)
        return islice((each for each in drawn if each.origin not in FAVOURED_SHARES), proposals - 1)

    def _promise(self, rival: Candidate) -> float:
        # What a target refuses stays novel for ever.
        chance = self.support.chance(rival.graph) if self.support else 1.0
        novelty = self._proposer.diversity.novelty(rival.graph) + _LEAST_NOVELTY
        return novelty * chance / self.costs.slowness(rival.graph)

    def _lead(self, screen: Screen, random: Random, channel: Channel) -> Candidate | None:
        mutator = self._proposer.mutator(random)
        hazards = islice(self._proposer.hazards.candidates(mutator, random), _SCREENED)
        for hazard in self._eligible(filter(None, hazards)):
            self._loop.lineage = hazard.lineage
            if self._loop.run(hazard.graph, channel).outcome is Outcome.VALID:
                channel.begin(self._loop.case(hazard.graph), _SCREEN_SECONDS)
                lead = screen.lead(hazard, mutator)
                channel.end()
                if lead:
                    return lead
        return None

    def _is_within_rations(self, graph: Graph, channel: Channel) -> bool:
        if self._rations is None:
            return True
        # Telling which variants suit a graph may run it.
        channel.begin(self._loop.case(graph), self._target.time_limit)
        variants = self._judge.drawn_variants(self._target.name, graph)
        channel.end()
        return self._rations.admit(variants)

    def _eligible(self, candidates: Iterable[Candidate]) -> Iterator[Candidate]:
        loop, proposer = self._loop, self._proposer
        for candidate in candidates:
            graph = candidate.graph
            # Probes are the eager loop's work; those that passed come here as borrowed graphs.
            if not (candidate.checked or candidate.origin == BORROWED):
                continue
            is_large = len(graph) > self._target.most_nodes
            if is_large and not (proposer.as_published or candidate.origin == NEAR_MISS):
                continue
            if not all(map(loop.backend.is_documented, graph.apis)):
                continue
            if not loop.briefing.library.can_compare(graph):
                continue
            unsupported = self.support and self.support.avoids(graph)
            if unsupported or loop.avoids(graph, candidate.checked, self._target.name):
                proposer.take(candidate)
            else:
                yield candidate
