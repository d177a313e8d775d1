"""Mutants of the graphs that have come closest to a change."""

from collections import defaultdict
from random import Random

from neuri.fuzz.sources.base import Candidates, Context, Parent, Source
from neuri.fuzz.sources.variation import Variation
from neuri.graph import Graph

_CROPPED_SHARE, _LARGE = 0.7, 4  # Of a parent with more nodes, mostly a piece is mutated.
_CLOSENESS_POWER = 3


class Directed(Source):
    """Programs are left to the source that made them, for which they are favoured parents too."""

    origins = ("directed",)
    aims_at_faults = True
    droppable = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        # By path through the change, so that a rare one gets as many mutants as a common one.
        self._parents: dict[tuple[int, ...], list[tuple[Parent, str]]] = defaultdict(list)
        self._weights: dict[tuple[int, ...], float] = {}

    @property
    def has_parents(self) -> bool:
        return bool(self._parents)

    def add(self, parent: Parent, variant: str, path: tuple[int, ...], closeness: float) -> None:
        if len(parent.graph):
            self._parents[path].append((parent, variant))
            self._weights[path] = closeness**_CLOSENESS_POWER

    def candidates(self, random: Random) -> Candidates:
        context, variation = self.context, Variation(self.context, random)
        while self._parents:
            [path] = random.choices(list(self._weights), list(self._weights.values()))
            pair = random.choices(self._parents[path], k=2)
            parent, variant = min(pair, key=lambda each: len(each[0].graph))
            start = parent
            if len(parent.graph) > _LARGE and random.random() < _CROPPED_SHARE:
                piece = variation.mutant(parent.graph, "crop")
                start = parent._replace(graph=piece[0]) if piece else parent
            graph, steps, checked = variation.of(start, self._keeps)
            if len(graph) == 1:
                graph = Graph(context.library.with_rare_keywords(graph.program(), random))
            child = parent.child(graph, "directed", checked)
            yield child._replace(descent=" ".join([child.descent, *steps]), variant=variant)

    def _keeps(self, graph: Graph) -> bool:
        return self.context.focus.accepts(graph)
