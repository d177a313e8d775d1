"""Mutants of the graphs that have come closest to a change."""

from collections import defaultdict
from dataclasses import replace
from random import Random

from neuri.code import calls, mutation
from neuri.code.builder import Unfillable
from neuri.code.nudging import nudged
from neuri.code.templates import Dialect
from neuri.fuzz.sources import conditions
from neuri.fuzz.sources.base import Candidate, Candidates, Context, Parent, Source
from neuri.fuzz.sources.novel_calls import NovelCalls
from neuri.fuzz.sources.variation import Variation
from neuri.graph import Graph

_CROPPED_SHARE, _LARGE = 0.7, 4  # Of a parent with more nodes, mostly a piece is mutated.
_CLOSENESS_POWER = 3
_NUDGED_SHARE = 0.4  # Of the mutants of code. Most other changes fall far from what reaches a line.
_NOVEL_SHARE = 0.4  # These mutants get arguments in combinations that were not yet tested.


class Directed(Source):
    origins = ("directed",)
    aims_at_faults = True
    droppable = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        # By path through the change, so that a rare one gets as many mutants as a common one.
        self._parents: dict[tuple[int, ...], list[tuple[Parent, str]]] = defaultdict(list)
        self._weights: dict[tuple[int, ...], float] = {}
        self._dialect: Dialect | None = None
        self._calls = NovelCalls(context, "directed", conditions.of_calls)

    @property
    def promise(self) -> float:
        """1 once a parent reaches a changed line."""
        return min(max(self._weights.values(), default=0.0), 1.0)

    def add(self, parent: Parent, variant: str, path: tuple[int, ...], closeness: float) -> None:
        graph = parent.graph
        if len(graph) or (self.context.library.dialect and mutation.is_generated(graph.program())):
            self._parents[path].append((parent, variant))
            self._weights[path] = closeness**_CLOSENESS_POWER

    def candidates(self, random: Random) -> Candidates:
        context, variation = self.context, Variation(self.context, random)
        search, is_judged = self._calls.searching(random), context.eager_corpus is not None
        while self._parents:
            [path] = random.choices(list(self._weights), list(self._weights.values()))
            rivals = random.choices(self._parents[path], k=3)
            parent, variant = min(rivals, key=lambda each: _size(each[0].graph))
            if parent.graph.has_code:
                yield self._mutant_program(parent, path, random)
                continue
            start = parent
            if len(parent.graph) > _LARGE and random.random() < _CROPPED_SHARE:
                piece = variation.mutant(parent.graph, "crop")
                start = parent._replace(graph=piece[0]) if piece else parent
            if is_judged and random.random() < _NOVEL_SHARE and (novel := search([start.graph])):
                graph, steps, checked = novel, ["parameter"], True
            else:
                graph, steps, checked = variation.of(start, self._keeps)
                if len(graph) == 1:
                    graph = Graph(context.library.with_rare_keywords(graph.program(), random))
            child = parent.child(graph, "directed", checked)
            yield child._replace(descent=" ".join([child.descent, *steps]), variant=variant)

    def _mutant_program(
        self, parent: Parent, path: tuple[int, ...], random: Random
    ) -> Candidate | None:
        library, change = self.context.library, self.context.focus.change
        assert library.dialect and change
        self._dialect = self._dialect or replace(library.dialect, favoured=change.words)
        donors = [x.graph.program() for x, _ in self._parents[path] if x.graph.has_code]
        program, name = parent.graph.program(), "numbers"
        if random.random() < _NUDGED_SHARE:
            program = program._replace(code=nudged(program.code, change.words, random))
        else:
            try:
                program, name = mutation.mutate(program, donors, self._dialect, random)
            except Unfillable:
                return None
        child = parent.child(Graph(program), "directed", True)
        stage = self._dialect.gradient_stage if calls.has_gradients(program) else None
        child = child._replace(descent=f"{child.descent} {name}", stage=stage)
        return None if library.refusal(child.graph) else child

    def _keeps(self, graph: Graph) -> bool:
        return self.context.focus.accepts(graph)


def _size(graph: Graph) -> int:
    """Mutants of mutants grow, and a long program takes many times as long to compile."""
    return len(graph) + graph.program().code.count("\n")
