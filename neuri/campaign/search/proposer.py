"""Proposes the next graph for one target, and learns from what became of it."""

from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate
from random import Random
from typing import TypeAlias

from neuri._core import MUTATORS, Diversity, Generator, Mutator, Rules
from neuri.campaign.ledger import BORROWED, GENERATE, RECORD, RULE, Ledger
from neuri.campaign.messages import Candidate
from neuri.campaign.search.catalogue import Catalogue
from neuri.campaign.search.mcmc import MutatorChain
from neuri.campaign.search.scheduler import Scheduler
from neuri.campaign.search.shared import RecentDigests
from neuri.campaign.search.yields import Yields
from neuri.campaign.settings import Strategy
from neuri.graph import Graph
from neuri.program import Idioms
from neuri.store import Entry

# In a mix, stands for all the mutators.
MUTATE = -1

# Enough that matching a parent against the rules is paid for once.
_MUTANTS_PER_PARENT = 6
_PARENTS_PER_DRAW = 256
# COMET's pool of mutants that were diverse, and how often a parent comes from it.
_POOL_SIZE = 50
_POOL_SHARE = 0.1
_NEURI_NODES = 5
# So many empty or repeated proposals in a row mean that little is left to propose.
_PATIENCE = 2000

_CROP = MUTATORS.index("crop")

_Stream: TypeAlias = Iterator[Candidate | None]


class Proposer:
    def __init__(
        self,
        catalogue: Catalogue,
        idioms: Idioms,
        ledger: Ledger,
        strategy: Strategy,
        mix: Mapping[int, float],
        largest_parent: int,
        lender: Scheduler | None = None,
    ) -> None:
        """`mix` is each origin's share of the time at equal yields. BORROWED draws on `lender`.

        Of a parent with more nodes than `largest_parent`, only a piece is mutated.
        """
        self.corpus = Scheduler()
        self.diversity = Diversity()
        self.tried = RecentDigests()
        self._catalogue = catalogue
        self._rules: Rules = catalogue.rules
        self._idioms = idioms
        self._ledger = ledger
        self._strategy = strategy
        self._guided = strategy is Strategy.GUIDED
        self._mix = {GENERATE: 1.0} if strategy is Strategy.NEURI else mix
        self._largest_parent = largest_parent
        self._lender = lender
        self._yields = Yields()
        self._pool: list[Graph] = []

    def learn(self, entry: Entry) -> None:
        self.diversity.add(entry.graph)
        if self._guided or entry.origin == "seed":
            self.corpus.add(entry.graph, entry.cost)

    def reward(self, candidate: Candidate, seconds: float, valid: bool, new_sites: bool) -> None:
        diverse = valid and self.diversity.add(candidate.graph)
        self.charge(candidate.origin, candidate.parent, seconds, new_sites, diverse)
        if diverse and self._guided:
            if len(self._pool) < _POOL_SIZE:
                self._pool.append(candidate.graph)
            else:
                self._pool[candidate.graph.digest % _POOL_SIZE] = candidate.graph

    def charge(
        self,
        origin: int,
        parent: int | None,
        seconds: float,
        new_sites: bool = False,
        diverse: bool = False,
    ) -> None:
        new_sites &= self._guided
        self._yields.charge(origin, seconds, new_sites, diverse and self._guided)
        if parent is not None:
            self.corpus.charge(parent, seconds, new_sites)

    def parent_digest(self, candidate: Candidate) -> int | None:
        return None if candidate.parent is None else self.corpus.graphs[candidate.parent].digest

    def candidates(self, seed: int) -> Iterator[Candidate]:
        """Graphs not tried before. Ends only when it can find no more."""
        random = Random(seed)
        makers: dict[int, Callable[[Random], _Stream]] = {
            MUTATE: self._mutants,
            RECORD: self._records,
            RULE: self._instances,
            GENERATE: self._generated,
            BORROWED: self._borrowed,
        }
        streams = [makers[origin](random) for origin in self._mix]
        groups = [range(len(MUTATORS)) if origin == MUTATE else [origin] for origin in self._mix]
        bounds = list(accumulate(self._yields.weights(groups, list(self._mix.values()))))
        misses = 0
        while misses < _PATIENCE:
            for stream in random.choices(streams, cum_weights=bounds, k=64):
                candidate = next(stream, None)
                if candidate is None or candidate.graph.digest in self.tried:
                    misses += 1
                else:
                    misses = 0
                    yield candidate

    def _mutants(self, random: Random) -> _Stream:
        mutator = Mutator(self._rules, self._idioms, self.diversity, random.getrandbits(64))
        chain = MutatorChain(self._yields.mutator_scores(), random)
        graphs = self.corpus.graphs
        while graphs:
            for drawn in self.corpus.draw(_PARENTS_PER_DRAW, random.getrandbits(64)):
                parent, index = self._parent(drawn, random)
                donor = random.choice(graphs)
                if len(parent) > self._largest_parent:
                    piece = mutator.mutate(parent, _CROP, donor)
                    parent = piece[0] if piece else parent
                for _ in range(_MUTANTS_PER_PARENT):
                    kind = chain.next()
                    mutant = mutator.mutate(parent, kind, donor)
                    yield mutant and Candidate(mutant[0], kind, mutant[1], index)

    def _parent(self, drawn: int, random: Random) -> tuple[Graph, int | None]:
        if self._pool and random.random() < _POOL_SHARE:
            return random.choice(self._pool), None
        # Without feedback the corpus is the seeds alone, so the records stand in for the rest.
        if not self._guided and random.random() >= _POOL_SHARE:
            record = self._catalogue.any_record(random)
            if record is not None:
                return record, None
        return self.corpus.graphs[drawn], drawn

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
        generator = Generator(self._rules, random.getrandbits(64))
        while self._catalogue.has_rules:
            nodes = _NEURI_NODES if self._strategy is Strategy.NEURI else random.randint(2, 8)
            yield Candidate(generator.generate(nodes), GENERATE, True)

    def _borrowed(self, random: Random) -> _Stream:
        while self._lender and self._lender.graphs:
            yield Candidate(random.choice(self._lender.graphs), BORROWED, False)
