"""Several independent calls in one graph, each under conditions that its operator has not met."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from random import Random

from neuri.fuzz.sources import conditions
from neuri.fuzz.sources.base import Candidates, Context, Source
from neuri.fuzz.sources.novel_calls import (
    STARTS,
    NovelCalls,
    is_checkable,
    seldom_with_out,
    weight_of,
)
from neuri.graph import Graph

_EVERYDAY_SHARE = 0.9


class Parameters(Source):
    origins = ("parameters",)
    aims_at_faults = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        library = context.library
        self._calls = NovelCalls(context, "parameters", conditions.of_calls)
        operators: dict[tuple[bool, str], list[str]] = defaultdict(list)
        for api in context.catalogue.apis_with_rules:
            if is_checkable(api, context):
                operators[library.is_everyday(api), library.operator(api)].append(api)
        self._groups = [
            (groups, list(accumulate(weight_of(each, context) for each in groups)))
            for wanted in (True, False)
            if (groups := [apis for key, apis in operators.items() if key[0] == wanted])
        ]

    def candidates(self, random: Random) -> Candidates:
        return self._calls.joined(self._novel_calls(random))

    def _novel_calls(self, random: Random) -> Iterator[Graph | None]:
        search, catalogue = self._calls.searching(random), self.context.catalogue
        while self._groups:
            groups, bounds = self._groups[0 if random.random() < _EVERYDAY_SHARE else -1]
            [apis] = random.choices(groups, cum_weights=bounds)
            calls = (catalogue.instance_of(api, random) for api in random.choices(apis, k=STARTS))
            yield search(seldom_with_out(calls, self.context, random))
