"""Proposes graphs that call the user's custom operators.

Among a framework's thousands of operators and corpus entries they would hardly ever come up.
"""

from collections import deque
from collections.abc import Iterator
from random import Random

from neuri._core import MUTATORS, Mutator
from neuri.fuzz.ledger import RULE
from neuri.fuzz.messages import Briefing, Candidate, Parent
from neuri.fuzz.search.catalogue import Catalogue
from neuri.fuzz.search.scheduler import Scheduler
from neuri.graph import Graph

_MUTANTS_PER_PARENT = 12
_RULE_SHARE = 0.2
_PURE_SHARE = 0.9
# A find joins the corpus only after the turn, and one that passed a condition leads to the next.
_RECENT_FINDS, _RECENT_SHARE = 3, 0.5
# Only probes change the arguments of an operator that has no rule, or go beyond what one allows.
_PROBE_SHARE = 0.9
_PROBES = [
    MUTATORS.index(f"probe_{what}") for what in ("argument", "argument", "shape", "shape", "dtype")
]


class CustomSearch:
    def __init__(self, briefing: Briefing, catalogue: Catalogue, corpus: Scheduler) -> None:
        self._apis = apis = briefing.library.custom_apis()
        # Whoever gives only such seeds has not come for the framework's own faults.
        self.is_alone = all(self._calls_one(seed.graph) for seed in briefing.seeds)
        self._catalogue = catalogue
        self._corpus = corpus
        rules = catalogue.rules
        self._entries = [index for index in range(len(rules)) if rules[index].api in apis]
        # The corpus's graphs that call one, and those that call nothing else. The latter are better
        # parents: the others are mostly kept for the framework's sites, and soon outnumber them.
        self._calling: list[int] = []
        self._pure: list[int] = []
        self._recent: deque[Parent] = deque(maxlen=_RECENT_FINDS)

    def note_last_parent(self) -> None:
        index, graph = len(self._corpus.graphs) - 1, self._corpus.graphs[-1]
        if self._calls_one(graph):
            self._calling.append(index)
        if self._is_pure(graph):
            self._pure.append(index)

    def note_find(self, find: Candidate) -> None:
        if self._is_pure(find.graph):
            self._recent.append(Parent(find.graph, find.lineage))

    def candidates(self, mutator: Mutator, random: Random) -> Iterator[Candidate | None]:
        while self._calling or self._entries:
            if self._entries and (not self._calling or random.random() < _RULE_SHARE):
                for _ in range(_MUTANTS_PER_PARENT):
                    graph = self._catalogue.instance(random.choice(self._entries), random)
                    yield None if graph is None else Candidate(graph, RULE, True)
            elif self._recent and random.random() < _RECENT_SHARE:
                yield from self._mutants(mutator, random.choice(self._recent), random)
            else:
                among = (
                    self._pure if self._pure and random.random() < _PURE_SHARE else self._calling
                )
                [index] = self._corpus.draw(1, random.getrandbits(64), among)
                yield from self._mutants(mutator, self._corpus[index], random)

    def _mutants(
        self, mutator: Mutator, parent: Parent, random: Random
    ) -> Iterator[Candidate | None]:
        for _ in range(_MUTANTS_PER_PARENT):
            kind = random.choice(
                _PROBES if random.random() < _PROBE_SHARE else range(len(MUTATORS))
            )
            donor = random.choice(self._corpus.graphs or [parent.graph])
            mutant = mutator.mutate(parent.graph, kind, donor)
            if mutant and self._calls_one(mutant[0]):
                yield parent.child(mutant[0], kind, mutant[1])
            else:
                yield None

    def _calls_one(self, graph: Graph) -> bool:
        return not self._apis.isdisjoint(graph.apis)

    def _is_pure(self, graph: Graph) -> bool:
        return len(graph) > 0 and self._apis.issuperset(graph.apis)
