"""Graphs built around the operators and dtypes that a campaign is aimed at."""

from collections import defaultdict
from collections.abc import Iterator
from random import Random

from neuri.fuzz.aim.focus import Focus
from neuri.fuzz.aim.names import key_of
from neuri.fuzz.sources import conditions
from neuri.fuzz.sources.base import Candidate, Candidates, Context, Parent, Source
from neuri.fuzz.sources.novel_calls import (
    MOST_ELEMENTS,
    STARTS,
    NovelCalls,
    is_checkable,
    weight_of,
)
from neuri.fuzz.sources.variation import Variation
from neuri.graph import Graph

_LEAST_SHARE = 0.7  # The other sources come upon the wanted operators only by chance.
_RECORD_SHARE = 0.15  # For an API that has rules too.
_DTYPE_TRIES = 24
_ALONE_SHARE = 0.75  # In eager mode, where an operator's neighbours seldom matter to it.
# Of a compiler's graphs: several novel calls in one, and one novel call among neighbours.
_JOINED_SHARE, _NOVEL_SHARE = 0.5, 0.3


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
        checkable = (
            [api for api in each if self._entries[api] and is_checkable(api, context)]
            for each in self._operators
        )
        self._checkable = list(filter(None, checkable)) if for_compiler else []
        self._calls = NovelCalls(context, "aimed", conditions.of_calls)

    def least_share(self) -> float:
        return _LEAST_SHARE if self._operators and self.context.focus.is_narrow else 0.0

    def candidates(self, random: Random) -> Candidates:
        variation, novel = Variation(self.context, random), self._novel_calls(random)
        joined = self._calls.joined(novel)
        while self._operators:
            api = random.choice(random.choice(self._operators))
            if not self._checkable:
                yield self._around(api, self._call(api, random), variation, random)
            elif (draw := random.random()) < _JOINED_SHARE:
                yield next(joined)
            elif draw < _JOINED_SHARE + _NOVEL_SHARE:
                call = next(novel)
                yield self._around(call.apis[0], call, variation, random) if call else None
            else:
                yield self._around(api, self._call(api, random), variation, random)

    def _novel_calls(self, random: Random) -> Iterator[Graph | None]:
        search = self._calls.searching(random)
        weights = [weight_of(each, self.context) for each in self._checkable]
        while True:
            [spellings] = random.choices(self._checkable, weights)
            yield search(self._call(api, random) for api in random.choices(spellings, k=STARTS))

    def _around(
        self, api: str, call: Graph | None, variation: Variation, random: Random
    ) -> Candidate | None:
        is_guess = api in self._samples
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

    def _call(self, api: str, random: Random) -> Graph | None:
        if api in self._samples:
            return random.choice(self._samples[api])
        catalogue = self.context.catalogue
        call = catalogue.instance_of(api, random) if random.random() >= _RECORD_SHARE else None
        call = call or catalogue.instance(random.choice(self._entries[api]), random)
        return call if call and call.elements <= MOST_ELEMENTS else None
