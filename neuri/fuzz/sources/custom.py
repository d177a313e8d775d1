"""Graphs that call the user's custom operators.

Among a framework's thousands of operators and corpus entries they would hardly ever come up.
"""

from collections import deque
from random import Random

from neuri._core import MUTATORS, Mutator
from neuri.fuzz.sources.base import Candidate, Candidates, Context, Parent, Source
from neuri.graph import Graph

_MUTANTS_PER_PARENT = 12
_RULE_SHARE = 0.2
_PURE_SHARE = 0.9
# A find joins the corpus only after the time slice. It is mutated at once, since a graph that
# passed one of the operator's conditions is the best parent for passing the next.
_RECENT_FINDS, _RECENT_SHARE = 3, 0.5
# Only probes change the arguments of an operator that has no rule, or go beyond what one allows.
_PROBE_SHARE = 0.9
_PROBES = [
    MUTATORS.index(f"probe_{what}") for what in ("argument", "argument", "shape", "shape", "dtype")
]


class CustomOperators(Source):
    origins = (*MUTATORS, "rule")

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._apis = apis = context.library.custom_apis()
        # No rule vouches for most mutants, but a judged target tries each eagerly first.
        self._is_judged = context.eager_corpus is not None
        # A user whose seeds all call custom operators is not looking for the framework's faults.
        self._share = 1.0 if all(map(self._calls_one, context.seeds)) else 0.5
        rules = context.catalogue.rules
        self._entries = [index for index in range(len(rules)) if apis and rules[index].api in apis]
        # The places of the corpus's graphs that call a custom operator, and of the pure ones, which
        # call nothing else. Those are better parents: the rest were kept for the framework's sites.
        self._calling: list[int] = []
        self._pure: list[int] = []
        # An operator that no seed or rule calls starts from guesses.
        known = {api for seed in context.seeds for api in seed.apis if api in apis}
        known.update(rules[index].api for index in self._entries)
        guesses = (
            each for api in sorted(apis - known) for each in context.library.sample_calls(api)
        )
        self._guesses = [Parent(each, "rule") for each in guesses]
        self._recent: deque[Parent] = deque(maxlen=_RECENT_FINDS)

    def least_share(self) -> float:
        return self._share if self._apis else 0.0

    def note_parent(self, parent: Parent, is_seed: bool) -> None:
        if self._calls_one(parent.graph):
            self._calling.append(len(self.context.corpus) - 1)
            if self._is_pure(parent.graph):
                self._pure.append(self._calling[-1])

    def note_result(self, candidate: Candidate, new_sites: int, diverse: bool) -> None:
        if new_sites and self.context.guided and self._is_pure(candidate.graph):
            self._recent.append(Parent(candidate.graph, candidate.lineage))

    def candidates(self, random: Random) -> Candidates:
        context, mutator = self.context, self.context.mutator(random)
        while self._calling or self._entries or self._guesses:
            has_more = self._calling or self._entries
            if self._guesses and (not has_more or random.random() < _RULE_SHARE):
                guess = random.choice(self._guesses)
                yield Candidate(guess.graph, "rule", self._is_judged)
                yield from self._mutants(mutator, guess, random)
            elif self._entries and (not self._calling or random.random() < _RULE_SHARE):
                for _ in range(_MUTANTS_PER_PARENT):
                    graph = context.catalogue.instance(random.choice(self._entries), random)
                    yield None if graph is None else Candidate(graph, "rule", True)
            elif self._recent and random.random() < _RECENT_SHARE:
                yield from self._mutants(mutator, random.choice(self._recent), random)
            else:
                is_pure = self._pure and random.random() < _PURE_SHARE
                among = self._pure if is_pure else self._calling
                [place] = context.scheduler.draw(1, random.getrandbits(64), among)
                yield from self._mutants(mutator, context.corpus[place], random)

    def _mutants(self, mutator: Mutator, parent: Parent, random: Random) -> Candidates:
        for _ in range(_MUTANTS_PER_PARENT):
            kinds = _PROBES if random.random() < _PROBE_SHARE else range(len(MUTATORS))
            donor = random.choice(self.context.corpus or [parent]).graph
            mutant = parent.mutant(mutator, random.choice(kinds), donor)
            if mutant and self._calls_one(mutant.graph):
                yield mutant._replace(checked=mutant.checked or self._is_judged)
            else:
                yield None

    def _calls_one(self, graph: Graph) -> bool:
        return bool(self._apis) and not self._apis.isdisjoint(graph.apis)

    def _is_pure(self, graph: Graph) -> bool:
        return len(graph) > 0 and self._apis.issuperset(graph.apis)
