"""Programs dense in views and writes, and ordinary graphs with some added."""

from random import Random

from neuri.fuzz.sources.base import Candidate, Candidates, Context, Parent, Source
from neuri.graph import lineage
from neuri.graph.passes import graphs_of
from neuri.graph.program import Program

NEW, MUTANT, ADDED = "aliases", "alias_mutant", "alias_added"
_MUTANT_SHARE = 0.25
_ADDED_SHARE = 0.15
# Only this share asks for dynamic shapes. They make a compile over twice as dear, and AOTAutograd
# then raises on many writes to inputs that share storage.
_DYNAMIC_SHARE = 0.3
# Nearly every static program is new to AOTAutograd, and would then be traced again for the last
# stage. Faults of views and writes also lie in a compiler's reuse of buffers, and its scheduling.
_LAST_STAGE_SHARE = 0.6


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
    if random.random() < _DYNAMIC_SHARE:
        return candidate
    return candidate._replace(variant="", stage="" if random.random() < _LAST_STAGE_SHARE else None)


def _child(parent: Parent, program: Program | None, origin: str) -> Candidate | None:
    graph = next(graphs_of([program]), None)
    if graph is None or graph.digest == parent.graph.digest:
        return None
    return parent.child(graph, origin, checked=origin == MUTANT)
