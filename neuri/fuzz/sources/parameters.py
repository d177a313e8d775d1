"""Several independent calls of everyday operators in one graph, each with unusual parameters.

A fault of an operator's parameters usually needs two or three of them at once.
"""

from collections import defaultdict
from random import Random

from neuri.fuzz.sources.base import Candidate, Candidates, Context, Parent, Source
from neuri.fuzz.sources.rescaling import ENLARGED_SHARE, enlarged
from neuri.graph import Graph
from neuri.graph.packing import can_pack, packed
from neuri.graph.program import Argument, Program, Ref
from neuri.graph.uses import arguments_of

_CALLS = 4  # In a graph. A compile costs about as much to start as three calls add to it.
_DRAWS = (2, 4, 8)  # A call is the most unusual of so many.
_CHANGES = {"all_dtypes": 0.25, "dtype": 0.1, "strides": 0.2, "boundary": 0.1}  # With its chance.
_MOST_ELEMENTS = 20_000  # Of one call.
# An excuse for such a call might cover the others too.
_UNCHECKABLE = frozenset({"uninitialised", "random"})


class Parameters(Source):
    origins = ("parameters",)
    aims_at_faults = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        library, catalogue = context.library, context.catalogue
        spellings = defaultdict(list)
        for api in catalogue.apis_with_rules:
            is_plain = _UNCHECKABLE.isdisjoint(catalogue.rules.traits(api))
            if is_plain and library.is_everyday(api) and context.backend.is_documented(api):
                spellings[library.operator(api)].append(api)
        self._operators = list(spellings.values())

    def candidates(self, random: Random) -> Candidates:
        mutator = self.context.mutator(random)
        waiting: dict[str, list[Program]] = defaultdict(list)  # Only equal plans can be joined.
        while self._operators:
            graph = self._unusual_call(random)
            if graph is None:
                yield None
                continue
            kinds = [kind for kind, chance in _CHANGES.items() if random.random() < chance]
            call = Parent(graph, "rule").changed("parameters", mutator, kinds)
            call = call if call and call.checked else Candidate(graph, "parameters", True)
            if random.random() < ENLARGED_SHARE:
                call = enlarged(call, self.context.catalogue.rules, random)
            program = call.graph.program()
            if len(program.nodes) == 1:
                program = self.context.library.with_rare_keywords(program, random)
            members = waiting[repr(program.plan)]
            members += [program] * can_pack(program)
            if len(members) == _CALLS:
                yield Candidate(Graph(packed(members).program), "parameters", True)
                members.clear()

    def _unusual_call(self, random: Random) -> Graph | None:
        """Of the operators drawn, one with more parameters wins, and then its most unusual call."""
        catalogue, best = self.context.catalogue, None
        for spellings in random.choices(self._operators, k=2):
            apis = random.choices(spellings, k=random.choice(_DRAWS))
            drawn = [best, *(catalogue.instance_of(api, random) for api in apis)]
            small = (each for each in drawn if each and each.elements <= _MOST_ELEMENTS)
            best = max(small, key=oddities, default=None)
        return best


def oddities(call: Graph) -> int:
    """How many different values the call sets, up to four, and one more if any is negative."""
    leaves: list[Argument] = arguments_of(call.program().nodes[0])
    settings = {repr(each) for each in leaves if each and not isinstance(each, Ref)}
    return min(len(settings), 4) + any(each.startswith("-") for each in settings)
