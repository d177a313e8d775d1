"""Proposes the next graph for one target, and learns from what became of it."""

from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate
from random import Random
from typing import TypeAlias

from neuri._core import MUTATORS, Diversity, GapFiller, Generator, Muffin, Mutator
from neuri.fuzz.diversity import open_diversity
from neuri.fuzz.ledger import (
    BORROWED,
    GAP,
    GENERATE,
    HAZARD,
    MUFFIN,
    NEAR_MISS,
    ORIGINS,
    RECORD,
    RULE,
)
from neuri.fuzz.messages import Briefing, Candidate, Parent
from neuri.fuzz.search.catalogue import Catalogue
from neuri.fuzz.search.comet import CometSearch
from neuri.fuzz.search.custom import CustomSearch
from neuri.fuzz.search.favoured import FAVOURED_SHARES
from neuri.fuzz.search.hazards import Hazards
from neuri.fuzz.search.mcmc import MutatorChain
from neuri.fuzz.search.near_misses import NearMisses
from neuri.fuzz.search.niches import Niches
from neuri.fuzz.search.pool import SeedPool
from neuri.fuzz.search.scheduler import Scheduler
from neuri.fuzz.search.shared import RecentDigests
from neuri.fuzz.search.yields import Yields
from neuri.fuzz.settings import Strategy
from neuri.graph import Graph
from neuri.graph.lineage import extended
from neuri.libraries.common.library import Backend
from neuri.store import Entry

# In a mix, stands for all the mutators.
MUTATE = -1

# Enough that matching a parent against the rules is paid for once.
_MUTANTS_PER_PARENT = 6
_PARENTS_PER_DRAW = 256
# How often a parent comes from COMET's pool of mutants that were diverse.
_POOL_SHARE = 0.1
_NEURI_NODES = 5
# Made in one go, since each run drives the generator out of the processor's caches.
_AHEAD = 16
_GENERATED_NODES = 8
# Muffin's own search has room for two cells. Among the other origins its models are smaller.
_MUFFIN_NODES, _MUFFIN_SEED_NODES = (3, 22), (2, 6)
# A campaign can cover a space of up to so many pairs, and then gaps get this share at the least.
_FINITE_SPACE = 50_000
_FINITE_GAP_SHARE = 0.5
# So many empty or repeated proposals in a row mean that little is left to propose.
_PATIENCE = 2000

_CROP = MUTATORS.index("crop")
_PAPERS = {Strategy.NEURI: GENERATE, Strategy.COMET: MUTATE, Strategy.MUFFIN: MUFFIN}

_Stream: TypeAlias = Iterator[Candidate | None]


class Proposer:
    def __init__(
        self,
        catalogue: Catalogue,
        backend: Backend,
        briefing: Briefing,
        target: str,
        mix: Mapping[int, float],
        largest_parent: int,
        lender: Scheduler | None = None,
        most_nodes: int = _GENERATED_NODES,
    ) -> None:
        """`mix` is each origin's share of the time at equal yields, and GENERATE stands for all
        three generators. A judged target has a `lender`, which BORROWED draws on.

        Of a parent with more nodes than `largest_parent`, only a piece is mutated.
        """
        self.corpus = Scheduler()
        self._tried = RecentDigests()
        self._catalogue = catalogue
        self._rules = catalogue.rules
        self._idioms = briefing.library.idioms
        self._ledger = briefing.ledgers[target]
        self._strategy = strategy = briefing.settings.strategy
        self._mcmc = briefing.settings.mcmc
        self._guided = strategy is Strategy.GUIDED
        # One of the papers' searches, whose every proposal is run whatever its size.
        self.as_published = strategy in _PAPERS
        self._mix = {_PAPERS[strategy]: 1.0} if self.as_published else _with_generators(mix)
        self._largest_parent = largest_parent
        self._most_nodes = min(most_nodes, _GENERATED_NODES)
        self._lender = lender
        self._yields = Yields()
        # A judged target chooses among rivals instead.
        self._niches = None if self.as_published or lender else Niches()
        self.near_misses = NearMisses()
        self.hazards = Hazards(catalogue)
        self._pool = SeedPool()
        self._comet = CometSearch(self._pool, backend) if strategy is Strategy.COMET else None
        has_custom = briefing.library.custom_apis() and not self.as_published
        self._custom = CustomSearch(briefing, catalogue, self.corpus) if has_custom else None

        # Every graph runs eagerly first, so the eager target's diversity is the library's.
        space, eager = catalogue.space, briefing.library.eager
        out = briefing.arrays.parent  # The settings may name it relative to another folder.
        self.diversity = self._library_diversity = open_diversity(space, out, eager)
        if target != eager:
            self.diversity = open_diversity(space, out, target)
        elif lender:
            self.diversity = Diversity(space)  # What has been compared with itself.

    def learn(self, entry: Entry) -> None:
        self._cover(entry.graph)
        if self._guided or entry.origin == "seed":
            self.add_parent(entry, entry.cost)

    def add_parent(self, entry: Entry, cost: float) -> None:
        self.corpus.add(entry.graph, entry.lineage, cost)
        if self._custom:
            self._custom.note_last_parent()
        if entry.origin == "seed":
            self.near_misses.note_seed(Parent(entry.graph, entry.lineage))
            self.hazards.note_seed(entry.graph)
        if self._comet:
            self._pool.seeds.append(Parent(entry.graph, entry.lineage))

    def has_tried(self, graph: Graph) -> bool:
        return graph.digest in self._tried

    def take(self, candidate: Candidate) -> None:
        """Notes a graph before it is run, or turned down for good."""
        self._tried.add(candidate.graph.digest)
        if candidate.origin == NEAR_MISS:
            self.near_misses.note_taken(candidate.graph)
        # Where gaps choose the graph, one that never runs must lose its pull.
        if self._lender or candidate.origin == GAP:
            self.diversity.attempt(candidate.graph)

    def reward(self, candidate: Candidate, seconds: float, valid: bool, new_sites: int) -> None:
        if self._niches:
            found = self._guided and new_sites > 0
            self._niches.charge(candidate.graph, candidate.origin, seconds, found)
        diverse = valid and self._cover(candidate.graph)
        self.charge(candidate.origin, candidate.parent, seconds, new_sites, diverse)
        if self._custom and new_sites and self._guided:
            self._custom.note_find(candidate)
        if self._comet:
            self._comet.reward(candidate, diverse, new_sites > 0)
        elif diverse and self._guided:
            self._pool.add(candidate.graph, candidate.lineage)

    def charge(
        self,
        origin: int,
        parent: int | None,
        seconds: float,
        new_sites: int = 0,
        diverse: bool = False,
    ) -> None:
        new_sites *= self._guided
        self._yields.charge(origin, seconds, new_sites, diverse and self._guided)
        if parent is not None:
            self.corpus.charge(parent, seconds, new_sites > 0)

    def candidates(self, seed: int) -> Iterator[Candidate]:
        """Graphs not tried before. Ends only when it can find no more."""
        random = Random(seed)
        makers: dict[int, Callable[[Random], _Stream]] = {
            MUTATE: self._mutants,
            RECORD: self._records,
            RULE: self._instances,
            GENERATE: self._generated,
            GAP: self._gaps,
            MUFFIN: self._muffins,
            BORROWED: self._borrowed,
            NEAR_MISS: lambda random: self.near_misses.candidates(self.mutator(random), random),
            HAZARD: lambda random: self.hazards.candidates(self.mutator(random), random),
        }
        streams = [makers[origin](random) for origin in self._mix]
        bounds = list(accumulate(self._weights().values()))
        if self._custom:
            custom = self._custom.candidates(self.mutator(random), random)
            if self._custom.is_alone:
                streams, bounds = [custom], [1.0]
            else:  # Half of the draws.
                streams, bounds = [*streams, custom], [*bounds, 2 * bounds[-1]]
        misses = 0
        while misses < _PATIENCE:
            for stream in random.choices(streams, cum_weights=bounds, k=64):
                candidate = next(stream, None)
                if candidate is None or candidate.graph.digest in self._tried:
                    misses += 1
                    continue
                misses = 0
                if self._is_promising(candidate, random):
                    yield candidate

    def _is_promising(self, candidate: Candidate, random: Random) -> bool:
        # A record comes only once, and a gap is a promise of its own.
        if self._niches is None or candidate.origin in (RECORD, GAP):
            return True
        return self._niches.accepts(candidate.graph, candidate.origin, random)

    def _cover(self, graph: Graph) -> bool:
        is_new = self.diversity.add(graph)
        if is_new and self.diversity is not self._library_diversity:
            self._library_diversity.add(graph)
        return is_new

    def _weights(self) -> dict[int, float]:
        groups = [range(len(MUTATORS)) if origin == MUTATE else [origin] for origin in self._mix]
        steady = [origin in FAVOURED_SHARES for origin in self._mix]
        drawn = self._yields.weights(groups, list(self._mix.values()), steady)
        weights = dict(zip(self._mix, drawn, strict=True))
        # The filler declines more and more as the gaps close, which gives its share back.
        if GAP in weights and self.diversity.counts()[-1][1] <= _FINITE_SPACE:
            rest = sum(drawn) - weights[GAP]
            weights[GAP] = max(weights[GAP], rest * _FINITE_GAP_SHARE / (1 - _FINITE_GAP_SHARE))
        return weights

    def mutator(self, random: Random) -> Mutator:
        return Mutator(self._rules, self._idioms, self.diversity, random.getrandbits(64))

    def _mutants(self, random: Random) -> _Stream:
        mutator = self.mutator(random)
        if self._comet:
            yield from self._comet.mutants(mutator, random)
        scores = self._yields.mutator_scores() if self._mcmc else [1.0] * len(MUTATORS)
        chain = MutatorChain(scores, random)
        graphs = self.corpus.graphs
        while graphs:
            for drawn in self.corpus.draw(_PARENTS_PER_DRAW, random.getrandbits(64)):
                parent, donor = self._parent(drawn, random), random.choice(graphs)
                is_large = len(parent.graph) > self._largest_parent
                if is_large and (piece := mutator.mutate(parent.graph, _CROP, donor)):
                    parent = Parent(piece[0], extended(parent.lineage, "crop"), parent.place)
                kinds = [chain.next() for _ in range(_MUTANTS_PER_PARENT)]
                mutants = [mutator.mutate(parent.graph, kind, donor) for kind in kinds]
                for kind, mutant in zip(kinds, mutants, strict=True):
                    yield mutant and parent.child(mutant[0], kind, mutant[1])

    def _parent(self, drawn: int, random: Random) -> Parent:
        if random.random() < _POOL_SHARE and (diverse := self._pool.draw(random)) is not None:
            return diverse
        # Without feedback the corpus is the seeds alone, so the records stand in for the rest.
        if not self._guided and random.random() >= _POOL_SHARE:
            record = self._catalogue.any_record(random)
            if record is not None:
                return Parent(record, ORIGINS[RECORD])
        return self.corpus[drawn]

    def _records(self, _: Random) -> _Stream:
        while (place := self._ledger.cursor(RECORD)) < len(self._catalogue.records):
            self._ledger.move_cursor(RECORD, place + 1)
            graph = self._catalogue.record(place)
            yield None if graph is None else Candidate(graph, RECORD, True)

    def _instances(self, random: Random) -> _Stream:
        while self._catalogue.has_rules:
            graph = self._catalogue.any_instance(random)
            yield None if graph is None else Candidate(graph, RULE, True)

    def _generated(self, random: Random) -> _Stream:
        generator = Generator(self._rules, random.getrandbits(64), self._idioms)
        while self._catalogue.has_rules:
            sizes = (
                [_NEURI_NODES] * _AHEAD
                if self.as_published
                else [random.randint(2, self._most_nodes)]
            )
            yield from [Candidate(generator.generate(nodes), GENERATE, True) for nodes in sizes]

    def _gaps(self, random: Random) -> _Stream:
        filler = GapFiller(self._rules, self._idioms, self.diversity, random.getrandbits(64))
        while True:
            graph = filler.fill(self._most_nodes)
            yield None if graph is None else Candidate(graph, GAP, True)

    def _muffins(self, random: Random) -> _Stream:
        muffin = Muffin(self._rules, self._idioms, self.diversity, random.getrandbits(64))
        sizes = _MUFFIN_NODES if self.as_published else _MUFFIN_SEED_NODES
        while (graph := muffin.generate(random.randint(*sizes))) is not None:
            yield Candidate(graph, MUFFIN, True)

    def _borrowed(self, random: Random) -> _Stream:
        while self._lender and self._lender.graphs:
            graph, lineage, _ = self._lender[random.randrange(len(self._lender.graphs))]
            yield Candidate(graph, BORROWED, False, None, lineage)


def _with_generators(mix: Mapping[int, float]) -> dict[int, float]:
    share = mix[GENERATE]
    return {**mix, GENERATE: 0.6 * share, GAP: 0.25 * share, MUFFIN: 0.15 * share}
