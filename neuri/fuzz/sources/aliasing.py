"""Programs dense in views and writes, and ordinary graphs with some added."""

from random import Random

from neuri.fuzz.sources.base import Candidate, Candidates, Context, Parent, Source
from neuri.graph import lineage
from neuri.graph.passes import graphs_of
from neuri.graph.program import Program
from neuri.libraries.common import sharing

NEW, MUTANT, ADDED = "aliases", "alias_mutant", "alias_added"
_MUTANT_SHARE = 0.25
_ADDED_SHARE = 0.15
# With dynamic shapes, AOTAutograd raises on many writes to inputs that share storage. So only this
# share of such programs asks for that variant.
_DYNAMIC_WHEN_SHARED = 0.3


class ViewsAndWrites(Source):
    origins = (NEW, MUTANT, ADDED)
    aims_at_faults = True
    stage = "aot_eager"
    variant = "dynamic"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._own: list[Parent] = []
        self._ordinary: list[Parent] = []

    def note_parent(self, parent: Parent, is_seed: bool) -> None:
        if lineage.origin(parent.lineage) in (NEW, MUTANT):
            self._own.append(parent)
        elif 0 < len(parent.graph) <= self.context.largest_parent:
            self._ordinary.append(parent)

    def candidates(self, random: Random) -> Candidates:
        programs = self.context.backend.alias_programs()
        while programs:
            draw = random.random()
            if draw < _MUTANT_SHARE and self._own:
                parent = random.choice(self._own)
                child = _child(parent, programs.mutate(parent.graph.program(), random), MUTANT)
            elif draw > 1 - _ADDED_SHARE and self._ordinary:
                parent = random.choice(self._ordinary)
                child = _child(parent, programs.add_to(parent.graph.program(), random), ADDED)
            else:
                graph = next(graphs_of([programs.generate(random)]), None)
                child = None if graph is None else Candidate(graph, NEW, checked=True)
            yield child and _routed(child, random)


def _routed(candidate: Candidate, random: Random) -> Candidate:
    is_shared = sharing.has_labels(candidate.graph.program().sources)
    is_static = is_shared and random.random() > _DYNAMIC_WHEN_SHARED
    return candidate._replace(variant="") if is_static else candidate


def _child(parent: Parent, program: Program | None, origin: str) -> Candidate | None:
    graph = next(graphs_of([program]), None)
    if graph is None or graph.digest == parent.graph.digest:
        return None
    return parent.child(graph, origin, checked=origin == MUTANT)
