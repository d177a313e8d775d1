"""Graphs built around the operators and dtypes that a campaign is aimed at."""

from collections import defaultdict
from random import Random

from neuri.fuzz.aim.focus import Focus
from neuri.fuzz.aim.names import key_of
from neuri.fuzz.sources.base import Candidate, Candidates, Context, Parent, Source
from neuri.fuzz.sources.parameters import oddities
from neuri.fuzz.sources.variation import Variation
from neuri.graph import Graph
from neuri.graph.packing import can_pack, packed

_LEAST_SHARE = 0.7  # The other sources come upon the wanted operators only by chance.
_RECORD_SHARE = 0.15  # For an API that has rules too.
_DRAWS = (1, 2, 4)  # A call is the most unusual of so many.
_DTYPE_TRIES = 24
_ALONE_SHARE = 0.75  # In eager mode, where an operator's neighbours seldom matter to it.
_MOST_ELEMENTS = 20_000
# Several calls in one graph share the cost of starting a compile.
_JOINED_SHARE, _JOINED = 0.6, 3
# An excuse for such a call might cover the others too.
_UNCHECKABLE = frozenset({"uninitialised", "random"})


class AroundOperators(Source):
    origins = ("aimed",)
    aims_at_faults = True
    droppable = False

    def __init__(self, context: Context, focus: Focus, for_compiler: bool) -> None:
        super().__init__(context)
        self._focus, self._for_compiler = focus, for_compiler
        self._is_judged = context.eager_corpus is not None
        library, rules = context.library, context.catalogue.rules
        apis = sorted(focus.apis) or context.catalogue.apis_with_rules
        if self._is_judged:
            apis = list(filter(context.backend.is_documented, apis))
        self._entries = {api: rules.of_api(api) for api in apis}
        # An operator without rules starts from the seeds that call it, or else from guesses.
        self._samples = {
            api: [seed for seed in context.seeds if api in seed.apis]
            or list(library.sample_calls(api) if api in library.custom_apis() else ())
            for api in apis
            if not self._entries[api]
        }
        spellings = defaultdict(list)  # So that an operator gains nothing from having many.
        for api in apis:
            if self._entries[api] or self._samples[api]:
                spellings[key_of(library.plain_spelling(api))].append(api)
        self._operators = list(spellings.values())

    def least_share(self) -> float:
        return _LEAST_SHARE if self._operators and self.context.focus.is_narrow else 0.0

    def candidates(self, random: Random) -> Candidates:
        variation = Variation(self.context, random)
        waiting: dict[str, list[Graph]] = defaultdict(list)  # Only equal plans can be joined.
        while self._operators:
            api = random.choice(random.choice(self._operators))
            candidate = self._around(api, variation, random)
            if candidate and self._is_joined(candidate.graph, random):
                members = waiting[repr(candidate.graph.program().plan)]
                members.append(candidate.graph)
                if len(members) == _JOINED:
                    whole = packed([each.program() for each in members]).program
                    members.clear()
                    yield Candidate(Graph(whole), "aimed", True)
            else:
                yield candidate

    def _is_joined(self, graph: Graph, random: Random) -> bool:
        if not self._for_compiler or len(graph) > 2 or random.random() >= _JOINED_SHARE:
            return False
        traits = (x for api in graph.apis for x in self.context.catalogue.rules.traits(api))
        has_rules = self._samples.keys().isdisjoint(graph.apis)
        return has_rules and _UNCHECKABLE.isdisjoint(traits) and can_pack(graph.program())

    def _around(self, api: str, variation: Variation, random: Random) -> Candidate | None:
        is_guess = api in self._samples
        call = random.choice(self._samples[api]) if is_guess else self._unusual_call(api, random)
        for _ in range(_DTYPE_TRIES if call and not self._focus.accepts(call) else 0):
            assert call is not None
            retyped = variation.mutant(call, "probe_dtype" if is_guess else "all_dtypes")
            if retyped and self._focus.accepts(retyped[0]):
                call = retyped[0]
                break
        if call is None or not self._focus.accepts(call):
            return None
        is_alone = not self._for_compiler and random.random() < _ALONE_SHARE

        def keeps(graph: Graph) -> bool:
            return self._focus.suits_search(graph) and not (is_alone and len(graph) > len(call))

        graph, steps, checked = variation.of(Parent(call, "rule"), keeps, is_guess)
        if len(graph) == 1 and not is_guess:
            graph = Graph(self.context.library.with_rare_keywords(graph.program(), random))
        # A judged target tries each graph eagerly first, so no rule need vouch for it.
        checked = self._is_judged or (checked and not is_guess)
        return Candidate(graph, "aimed", checked, None, " ".join(["aimed", *steps]))

    def _unusual_call(self, api: str, random: Random) -> Graph | None:
        catalogue, calls = self.context.catalogue, []
        for _ in range(random.choice(_DRAWS)):
            call = catalogue.instance_of(api, random) if random.random() >= _RECORD_SHARE else None
            call = call or catalogue.instance(random.choice(self._entries[api]), random)
            calls += [call] if call and call.elements <= _MOST_ELEMENTS else []
        return max(calls, key=lambda x: (self._focus.accepts(x), oddities(x)), default=None)
