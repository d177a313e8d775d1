"""Short chains of the operators that compilers rewrite, in pairs that have not been tested.

A rewrite moves, merges or cancels two neighbours, and may overlook an argument of either.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import accumulate
from random import Random

from neuri._core import Generator
from neuri.fuzz.sources import conditions
from neuri.fuzz.sources.base import Candidate, Candidates, Context, Parent, Source
from neuri.fuzz.sources.novel_calls import STARTS, NovelCalls, is_checkable, seldom_with_out
from neuri.fuzz.sources.reuse import with_a_call_twice, with_an_operand_again
from neuri.graph import Graph
from neuri.graph.passes import graphs_of
from neuri.graph.program import Program, Sketched, TensorType

_LENGTHS = (2, 2, 3, 3, 4)
_REPEATED_SHARE = 0.2  # An operator often merges with another of its kind, or undoes it.
_TWICE_SHARE, _AGAIN_SHARE = 0.15, 0.4
_NUMBER_SHARE = 0.5  # Of the chains, those that get a Python number as an operand.
# An operator's weight grows with the seeds that use it, up to a limit, since dozens of them spell
# attention. Arithmetic counts as used in some more, as compilers rewrite it most.
_MOST_USES, _ARITHMETIC_USES = 24, 10
_CONSTANT_SHARE = 0.3  # Of the chains whose other operands a compiler may fold.
_RANKS, _EXTENTS = (1, 2, 2, 2, 3, 3, 4, 4), (2, 3, 4, 4, 5, 6)


class Pairs(Source):
    origins = ("pairs",)
    aims_at_faults = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        library = context.library
        self._calls = NovelCalls(context, "pairs", conditions.of_pairs)
        self._apis: dict[str, list[str]] = defaultdict(list)  # By operator.
        self._uses = Counter[str]()  # In how many seeds each is.
        for api in context.catalogue.apis_with_rules:
            traits = context.catalogue.rules.traits(api)
            is_plain = library.is_everyday(api) and not api.endswith("_") and "sign" not in traits
            if is_plain and is_checkable(api, context):
                self._apis[library.operator(api)].append(api)
                is_arithmetic = library.family(api) == "arithmetic"
                self._uses[library.operator(api)] = _ARITHMETIC_USES * is_arithmetic

    def note_parent(self, parent: Parent, is_seed: bool) -> None:
        if is_seed:
            self._uses.update(
                self._apis.keys() & map(self.context.library.operator, parent.graph.apis)
            )

    def candidates(self, random: Random) -> Candidates:
        return self._calls.joined(self._novel_chains(random))

    def _novel_chains(self, random: Random) -> Iterator[Graph | None]:
        context, search = self.context, self._calls.searching(random)
        generator = Generator(
            context.catalogue.rules, random.getrandbits(64), context.library.idioms
        )
        operators = [each for each, uses in self._uses.items() if uses > 1]
        bounds = list(accumulate(min(self._uses[each], _MOST_USES) ** 0.7 for each in operators))

        def chain(length: int) -> Graph | None:
            drawn = random.choices(operators, cum_weights=bounds, k=length)
            for place in range(1, length):
                if random.random() < _REPEATED_SHARE:
                    drawn[place] = drawn[place - 1]
            calls = [Sketched(tuple(self._apis[x]), (place,)) for place, x in enumerate(drawn)]
            shape = tuple(random.choices(_EXTENTS, k=random.choice(_RANKS)))
            return generator.follow(calls, TensorType("float32", shape))

        def edited(graph: Graph, edit: Callable[[Program, Random], Program], share: float) -> Graph:
            if random.random() >= share:
                return graph
            program = graph.program()
            changed = edit(program, random)
            other = next(graphs_of([changed] * (changed is not program)), None)
            return (other and context.rehearse(Candidate(other, "pairs", True))) or graph

        while operators:
            length, as_inputs = random.choice(_LENGTHS), random.random() >= _CONSTANT_SHARE
            starts = seldom_with_out((chain(length) for _ in range(STARTS)), context, random)
            found = search(map(_with_inputs, starts) if as_inputs else starts)
            for edit, share in (
                (context.library.with_a_number, _NUMBER_SHARE),
                (with_an_operand_again, _AGAIN_SHARE),
                (with_a_call_twice, _TWICE_SHARE),
            ):
                found = found and edited(found, edit, share)
            yield found


def _with_inputs(graph: Graph) -> Graph:
    program = graph.program()
    return Graph(program._replace(sources=tuple(x._replace(role="input") for x in program.sources)))
