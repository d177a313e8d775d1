"""Programs with Python around their tensors, for the compilers that read Python."""

from collections import Counter
from dataclasses import replace
from random import Random

from neuri.code import calls, generation, mutation
from neuri.code.builder import Unfillable
from neuri.code.templates import Dialect
from neuri.fuzz.sources.base import Candidate, Candidates, Context, Parent, Source
from neuri.graph import Graph
from neuri.graph.program import Program
from neuri.libraries.common.library import Library
from neuri.stages.target import Target

_MUTANT_SHARE, _SURROUNDED_SHARE = 0.35, 0.06
_LARGEST_SURROUNDED = 6  # In nodes.
_DONORS = 8


class Python(Source):
    origins = ("python", "python_mutant", "python_around")
    aims_at_faults = True
    takes_code = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        assert context.library.dialect
        self._dialect: Dialect = replace(context.library.dialect, draws=Counter())
        if change := context.focus.change:
            self._dialect = replace(self._dialect, favoured=change.words)
        self.stage = self._dialect.stage
        # Places in the corpus: of programs like its own, and of the graphs that it may surround.
        self._generated: list[int] = []
        self._others: list[int] = []

    @classmethod
    def suits(cls, library: Library, target: Target) -> bool:
        dialect = library.dialect
        if dialect is None or target.name in dialect.lacking_targets:
            return False
        return dialect.stage == target.stages[0].name

    def note_parent(self, parent: Parent, is_seed: bool) -> None:
        place, graph = len(self.context.corpus) - 1, parent.graph
        if graph.has_code and mutation.is_generated(graph.program()):
            self._generated.append(place)
        elif len(graph) <= _LARGEST_SURROUNDED:
            self._others.append(place)

    def candidates(self, random: Random) -> Candidates:
        while True:
            try:
                candidate = self._candidate(random)
            except Unfillable:
                yield None
                continue
            # A mutator can break a rule of the grammar, as by moving a `break` into a function.
            if self.context.library.refusal(candidate.graph):
                yield None
            elif calls.has_gradients(candidate.graph.program()):
                yield candidate._replace(stage=self._dialect.gradient_stage)
            else:
                yield candidate

    def _candidate(self, random: Random) -> Candidate:
        corpus, draw = self.context.corpus, random.random()
        if self._generated and draw < _MUTANT_SHARE:
            [place] = self.context.scheduler.draw(1, random.getrandbits(64), self._generated)
            donors = [self._program(each) for each in random.choices(self._generated, k=_DONORS)]
            mutant, name = mutation.mutate(self._program(place), donors, self._dialect, random)
            child = corpus[place].child(Graph(mutant), "python_mutant", True)
            return child._replace(descent=f"{child.descent} {name}")
        if self._others and draw > 1 - _SURROUNDED_SHARE:
            place = random.choice(self._others)
            surrounded = mutation.surround(self._program(place), self._dialect, random)
            return corpus[place].child(Graph(surrounded), "python_around", True)
        return Candidate(Graph(generation.generate(self._dialect, random)), "python", True)

    def _program(self, place: int) -> Program:
        return self.context.corpus[place].graph.program()
