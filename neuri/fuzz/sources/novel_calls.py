"""Climbs from a few calls to those with the most conditions that were not yet tested together.

A step costs a hundredth of what compiling a call does, so a rare combination is met many times
sooner than by chance.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from random import Random

from neuri._core import MUTATORS
from neuri.fuzz.heuristics.covering import Conditions, Covering
from neuri.fuzz.sources.base import Candidate, Candidates, Context
from neuri.fuzz.sources.rescaling import rescaled
from neuri.graph import Graph
from neuri.graph.packing import can_pack, packed
from neuri.graph.passes import graphs_of
from neuri.graph.program import Program
from neuri.libraries.common.library import Library

STARTS, _STEPS = 6, 12
# With their weights. The last two are the library's own.
_CHANGES = {"parameter": 5, "all_dtypes": 2, "dtype": 1, "strides": 2, "boundary": 1, "shape": 1}
_CHANGES |= {"broadcast": 1, "swap": 1, "backward": 1, "number": 4, "keywords": 1}
MOST_ELEMENTS, _LONGEST = 20_000, 300
_ENLARGED_SHARE, _OUT_SHARE = 0.2, 0.2
# Faults matter more in what models use, and most in arithmetic, which compilers rewrite most.
_COMMONER = 4
# An excuse for such a call might cover the others in its graph too.
_UNCHECKABLE = frozenset({"uninitialised", "random"})


def is_checkable(api: str, context: Context) -> bool:
    traits = context.catalogue.rules.traits(api)
    return _UNCHECKABLE.isdisjoint(traits) and context.backend.is_documented(api)


def weight_of(apis: list[str], context: Context) -> float:
    """Of one operator's spellings. Their rules tell how many ways there are to call it."""
    library, forms = context.library, sum(map(context.catalogue.forms_of, apis))
    is_arithmetic = library.family(apis[0]) == "arithmetic"
    return float(forms**0.6 * _COMMONER ** (library.is_everyday(apis[0]) + is_arithmetic))


def seldom_with_out(
    graphs: Iterable[Graph | None], context: Context, random: Random
) -> Iterator[Graph]:
    """Many forms of a call have `out=`, and few users."""
    out = context.library.idioms.out_keyword
    for graph in filter(None, graphs):
        if all(out not in x.kwargs for x in graph.program().nodes) or random.random() < _OUT_SHARE:
            yield graph


class NovelCalls:
    def __init__(
        self,
        context: Context,
        origin: str,
        describe: Callable[[Program, Library], list[Conditions]],
    ) -> None:
        self._context, self._origin, self._describe = context, origin, describe
        self._covering = Covering()
        self._waiting: dict[str, list[Program]] = defaultdict(list)  # By plan.

    def searching(self, random: Random) -> Callable[[Iterable[Graph | None]], Graph | None]:
        """A function from the graphs to start with to the best that it reaches, if that runs."""
        context, mutator = self._context, self._context.mutator(random)
        library, kinds, weights = context.library, list(_CHANGES), list(_CHANGES.values())

        def changed(graph: Graph, kind: str) -> Graph | None:
            if kind in MUTATORS:
                mutant = mutator.mutate(graph, MUTATORS.index(kind), graph)
                return mutant[0] if mutant and mutant[1] and len(mutant[0]) <= len(graph) else None
            program = graph.program()
            if kind == "number":
                edited = library.with_a_number(program, random)
            else:
                edited = library.with_rare_keywords(program, random) if len(graph) == 1 else program
            other = next(graphs_of([edited]), None) if edited is not program else None
            return other and self._typed(other)

        def search(starts: Iterable[Graph | None]) -> Graph | None:
            score, best = max(map(self._scored, starts), key=lambda x: x[0], default=(0.0, None))
            if best is None:
                return None
            for kind in random.choices(kinds, weights, k=_STEPS):
                if (other := self._scored(changed(best, kind)))[0] > score and other[1]:
                    score, best = other[0], other[1]
            if random.random() < _ENLARGED_SHARE:
                rules = context.catalogue.rules
                best = rescaled(best, rules, random, MOST_ELEMENTS, _LONGEST) or best
            # It counts even if it does not run, or it would win for ever.
            self._covering.add(self._describe(best.program(), library))
            return self._typed(best)

        return search

    def joined(self, graphs: Iterator[Graph | None]) -> Candidates:
        """Several in one, since starting a compile costs as much as a few calls."""
        for graph in graphs:
            if graph is None or not can_pack(program := graph.program()):
                yield None
                continue
            members = self._waiting[repr(program.plan)]
            members.append(program)
            if sum(len(each.nodes) for each in members) >= self._context.joined_nodes:
                whole = Graph(packed(self._waiting.pop(repr(program.plan))).program)
                yield Candidate(whole, self._origin, True)

    def _typed(self, graph: Graph) -> Graph | None:
        return self._context.rehearse(Candidate(graph, self._origin, True))

    def _scored(self, graph: Graph | None) -> tuple[float, Graph | None]:
        if graph is None or graph.elements > MOST_ELEMENTS or graph.trains:
            return 0.0, None
        if not self._context.focus.accepts(graph):
            return 0.0, None
        conditions = self._describe(graph.program(), self._context.library)
        return self._covering.novelty(conditions), graph
