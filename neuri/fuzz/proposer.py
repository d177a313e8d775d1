"""Draws one target's next graph from a strategy's sources, and tells them what became of it."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from random import Random

import numpy as np

from neuri._core import Diversity
from neuri.fuzz.aim.change import IN_FUNCTION
from neuri.fuzz.aim.focus import Focus
from neuri.fuzz.aim.guide import Guide
from neuri.fuzz.diversity import open_diversity
from neuri.fuzz.heuristics.buckets import Buckets
from neuri.fuzz.heuristics.scheduler import CAPACITY
from neuri.fuzz.heuristics.shared import RecentDigests
from neuri.fuzz.heuristics.support import Support
from neuri.fuzz.heuristics.supported_rules import SupportedRules
from neuri.fuzz.heuristics.yields import Yields, capped
from neuri.fuzz.messages import Config, Reached
from neuri.fuzz.sources.aimed import AroundOperators
from neuri.fuzz.sources.base import Candidate, Context, Parent, unrehearsed
from neuri.fuzz.sources.catalogue import Catalogue
from neuri.fuzz.sources.directed import Directed
from neuri.fuzz.sources.records import Records
from neuri.fuzz.strategies import AIMED, ORIGINS
from neuri.graph import Graph, lineage
from neuri.libraries.common.library import Backend
from neuri.rules import load_rules
from neuri.store import Entry

_GENERATED_NODES = 8
# The most nodes of a parent in the fast loop. An imported model may have hundreds.
_LARGEST_PARENT = 24
# A parent may have this share of a judged target's `most_nodes`, which leaves room for mutants.
_PARENT_SHARE = 0.6
# This many empty or repeated proposals in a row mean that little is left to propose.
_PATIENCE = 2000
# What each of the two sources made for a change starts with, against all the others together.
_CHANGE_SHARE = 0.5
_FAVOUR = 100  # How many ordinary parents one that reaches a changed line is worth, at least.


class Proposer:
    def __init__(
        self,
        config: Config,
        backend: Backend,
        catalogue: Catalogue,
        name: str,
        eager_corpus: list[Parent] | None = None,
        rehearse: Callable[[Candidate], Graph | None] = unrehearsed,
    ) -> None:
        """A judged target is given the last two (see `Context`), and the fast loop is not."""
        library, search, target = config.library, config.search, config.library.targets[name]
        self._judged = judged = eager_corpus is not None
        self._target = target
        self._guided = search.guided
        self._findings: Counter[str] = Counter()  # By origin.
        self._tried = RecentDigests()
        # A judged target has a `Chooser` instead.
        self._buckets = None if search.as_published or judged else Buckets(ORIGINS)

        # Every graph runs eagerly first, so the eager target's diversity is the library's.
        out = config.arrays.parent  # The settings may name it relative to another folder.
        diversity = self._library_diversity = open_diversity(catalogue.space, out, library.eager)
        if name != library.eager:
            diversity = open_diversity(catalogue.space, out, name)
        elif judged:
            diversity = Diversity(catalogue.space)  # Of the self-checks, which is not stored.

        self.support = Support() if judged and target.tuning.has_limits else None
        settings = config.settings
        load = partial(load_rules, library.name, settings.rules, settings.inferred_rules)
        most_nodes = target.tuning.most_nodes
        self.context = Context(
            library=library,
            backend=backend,
            catalogue=catalogue,
            seeds=[seed.graph for seed in config.seeds],
            eager_corpus=eager_corpus,
            diversity=diversity,
            yields=Yields(ORIGINS),
            places=config.stats[name].places,
            guided=search.guided,
            mcmc=config.settings.mcmc,
            largest_parent=round(_PARENT_SHARE * most_nodes) if judged else _LARGEST_PARENT,
            most_nodes=min(most_nodes, _GENERATED_NODES) if judged else _GENERATED_NODES,
            rehearse=rehearse,
            joined_nodes=target.tuning.joined_nodes,
            supported=SupportedRules(load, self.support) if self.support else None,
            focus=config.focus,
        )
        is_compiler = target.is_compiler
        self._shares = {
            each.source(self.context): each.judged if judged else each.fast
            for each in search.sources
            if is_compiler or not each.source.aims_at_faults
            if each.source.suits(library, target)
        }
        self._focus = focus = config.focus
        if focus.is_narrow:
            # A record is proposed once in a campaign, so one that is turned down would be lost.
            self._shares = {s: n for s, n in self._shares.items() if not isinstance(s, Records)}
            self._shares[AroundOperators(self.context, focus, is_compiler)] = 1.0
        self._guide, self._directed = None, Directed(self.context)
        if change := focus.change:
            self._guide = Guide(change, ORIGINS, AIMED)
            share = _CHANGE_SHARE * sum(self._shares.values())
            self._shares[self._directed] = share
            if change.apis and not focus.is_narrow:
                hinted = Focus.on(library, change.apis, frozenset())
                self._shares[AroundOperators(self.context, hinted, is_compiler)] = share
        self.source_of = {origin: source for source in self._shares for origin in source.origins}

    def learn(self, entry: Entry) -> None:
        self._cover(entry.graph)
        if self._guided or entry.origin == lineage.SEED:
            self.add_parent(entry, entry.cost)

    def learn_reach(self, reached: Reached) -> None:
        change, graph = self._focus.change, reached.graph
        if change and reached.passed and (closeness := change.closeness(reached.marks)):
            parent = Parent(graph, reached.lineage)
            self._directed.add(parent, reached.variant, change.path(reached.marks), closeness)
            if closeness >= IN_FUNCTION:  # The scheduler favours a parent that seems cheap.
                cost = self._target.tuning.usual_seconds / (_FAVOUR * closeness**3)
                self.add_parent(Entry(reached.target, graph, reached.lineage, cost), cost)

    def note_closeness(self, candidate: Candidate, closeness: float) -> None:
        if self._guide:
            self._guide.note(candidate.origin, closeness)

    def note_finding(self, origin: str) -> None:
        # A borrowed graph keeps the lineage that it had in the fast loop.
        self._findings[origin if origin in self.source_of else "borrowed"] += self._guided

    def add_parent(self, entry: Entry, cost: float) -> None:
        corpus = self.context.corpus
        if len(corpus) < CAPACITY:
            corpus.append(Parent(entry.graph, entry.lineage, len(corpus)))
            self.context.scheduler.add(cost, reserved=entry.graph.has_code)
            is_seed = entry.origin == lineage.SEED
            for source in self._shares:
                if source.takes_code or not entry.graph.has_code:
                    source.note_parent(corpus[-1], is_seed)

    def candidates(self, seed: int, rivals: bool = False) -> Iterator[Candidate]:
        """Graphs not tried before. Ends only when the sources can find no more.

        With `rivals`, the sources that aim at faults are left out.
        """
        random = Random(seed)
        streams = [(source, source.candidates(random)) for source in self._shares]
        pairs = zip(self._shares, self._weights(), strict=True)
        bounds = list(accumulate(w * (not (rivals and s.aims_at_faults)) for s, w in pairs))
        misses = 0
        while misses < _PATIENCE and bounds[-1]:
            for source, stream in random.choices(streams, cum_weights=bounds, k=64):
                candidate = next(stream, None)
                if candidate is None or not self._is_wanted(candidate.graph):
                    misses += 1
                    continue
                misses = 0
                buckets = self._buckets if source.droppable else None
                if buckets is None or buckets.accepts(candidate.graph, candidate.origin, random):
                    yield candidate

    def _is_wanted(self, graph: Graph) -> bool:
        return graph.digest not in self._tried and self._focus.suits_search(graph)

    def has_tried(self, graph: Graph) -> bool:
        return graph.digest in self._tried

    def skip(self, graph: Graph) -> None:
        """Notes a graph that the target gets from elsewhere, so that it is not proposed."""
        self._tried.add(graph.digest)

    def take(self, candidate: Candidate) -> None:
        """Notes a graph before it is run, or turned down for good."""
        self._tried.add(candidate.graph.digest)
        # A `Chooser` prefers novel graphs, so what never runs must stop looking novel.
        if self._judged:
            self.context.diversity.attempt(candidate.graph)
        for source in self._shares:
            source.note_taken(candidate)

    def reward(self, candidate: Candidate, seconds: float, valid: bool, new_sites: int) -> None:
        if self._buckets:
            found = self._guided and new_sites > 0
            self._buckets.charge(candidate.graph, candidate.origin, seconds, found)
        diverse = valid and self._cover(candidate.graph)
        self.charge(candidate, seconds, new_sites, diverse)
        for source in self._shares:
            source.note_result(candidate, new_sites, diverse)

    def charge(
        self, candidate: Candidate, seconds: float, new_sites: int = 0, diverse: bool = False
    ) -> None:
        """Books a run's time and finds to its origin and its parent."""
        new_sites *= self._guided
        self.context.yields.charge(candidate.origin, seconds, new_sites, diverse and self._guided)
        if candidate.parent is not None:
            self.context.scheduler.charge(candidate.parent, seconds, new_sites > 0)

    def _cover(self, graph: Graph) -> bool:
        is_new = self.context.diversity.add(graph)
        if is_new and self.context.diversity is not self._library_diversity:
            self._library_diversity.add(graph)
        return is_new

    def _weights(self) -> list[float]:
        origins = [source.origins for source in self._shares]
        steady, yields = [source.aims_at_faults for source in self._shares], self.context.yields
        times = yields.times(origins, list(self._shares.values()), steady)
        if guide := self._guide:
            times *= list(map(guide.factor, self._shares))
            times[list(self._shares).index(self._directed)] *= self._directed.promise
        elif self._judged:
            times *= yields.rewards(origins, self._findings)
            early = np.array([self._target.may_stop_at(each.stage) for each in self._shares])
            times = capped(times, early, self._target.tuning.early_share)
        weights = yields.weights(origins, times, catch_up=self._judged)
        for place, source in enumerate(self._shares):
            least, total = source.least_share(), sum(weights)
            if weights[place] < least * total:
                scale = (1 - least) / (total - weights[place])
                weights = [weight * scale for weight in weights]
                weights[place] = least
        return weights
