"""Known graphs at realistic sizes, where vector loops, tails, tiles and chunks come into play."""

import math
from random import Random

from neuri._core import MUTATORS, Mutator, Rules
from neuri.fuzz.sources.base import Candidate, Candidates, Context, Parent, Source
from neuri.fuzz.sources.common_apis import CommonApis
from neuri.graph import Graph, extents
from neuri.graph.program import Program
from neuri.libraries.common.recipes import with_shape
from neuri.rules.propagation import resized, retyped

_TRIES = 10
_BLOCK_NODES = 16  # A seed of up to so many is a whole block of a model, such as attention.
_LEAST_BLOCK_NODES = 8  # Most smaller seeds spell one pattern of a compiler.
_CROP = MUTATORS.index("crop")
ENLARGED_SHARE = 0.3  # Of the graphs that other sources make from the rules for a compiler.
_SMALL_ELEMENTS = 20_000  # Of a graph that another source made, once it is enlarged.


class Rescaling(Source):
    origins = ("rescale",)
    aims_at_faults = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._apis = CommonApis(context.catalogue)
        self._models: list[Parent] = []

    def note_parent(self, parent: Parent, is_seed: bool) -> None:
        if is_seed:
            self._apis.note_seed(parent.graph)
            if len(parent.graph) >= _LEAST_BLOCK_NODES:
                self._models.append(parent)

    def candidates(self, random: Random) -> Candidates:
        catalogue, mutator = self.context.catalogue, self.context.mutator(random)
        while catalogue.has_rules:
            parent = self._parent(mutator, random)
            graph = parent and rescaled(parent.graph, catalogue.rules, random)
            # The parent is not charged: it is as good a parent for other sources as it was.
            yield (
                parent._replace(place=None).child(graph, "rescale", True)
                if parent and graph
                else None
            )

    def _parent(self, mutator: Mutator, random: Random) -> Parent | None:
        draw = random.random()
        if self._models and draw < 0.35:
            parent = random.choice(self._models)
        elif self.context.corpus and draw < 0.6:
            parent = random.choice(self.context.corpus)
        else:
            graph = self._apis.instance(random)
            return None if graph is None else Parent(graph, "rule")
        nodes = len(parent.graph)
        if nodes > _BLOCK_NODES or (nodes >= _LEAST_BLOCK_NODES and random.random() < 0.8):
            window = parent.mutant(mutator, _CROP, parent.graph)
            return window and Parent(window.graph, window.lineage)
        return parent


def enlarged(candidate: Candidate, rules: Rules, random: Random) -> Candidate:
    """With extents of a few vectors, if the rules allow that. Its origin stays."""
    graph = rescaled(candidate.graph, rules, random, _SMALL_ELEMENTS, longest=70)
    if graph is None:
        return candidate
    return candidate._replace(graph=graph, descent=f"{candidate.lineage} rescale")


def rescaled(
    graph: Graph,
    rules: Rules,
    random: Random,
    most: int = extents.MOST_ELEMENTS,
    longest: int = extents.MOST_ELEMENTS,
) -> Graph | None:
    """The same calls with up to three extents near thresholds, and at most `most` elements."""
    program = graph.program()
    is_tied = any(s.layout or s.storage or s.tensor or s.changes for s in program.sources)
    if is_tied or not program.nodes or any("shapes" in step.kwargs for step in program.plan):
        return None
    if any(None in node.outputs for node in program.nodes):
        program = retyped(rules, program) or program
    result, wanted = None, random.choice((1, 2, 2, 3))
    for _ in range(_TRIES):
        room = most // max((result or graph).elements, 1)
        changed = _with_one_extent(program, rules, random, room, longest)
        if changed and (larger := Graph(changed)).elements <= most:
            program, result, wanted = changed, larger, wanted - 1
            if not wanted:
                break
    return result


def _with_one_extent(
    program: Program, rules: Rules, random: Random, room: int, longest: int
) -> Program | None:
    """`room` is the factor by which the graph may grow. One that is too large shrinks instead."""
    shapes = [source.type.shape for source in program.sources]
    axes = [(index, axis) for index, shape in enumerate(shapes) for axis in range(len(shape))]
    # An extent of 1 usually broadcasts. Vector loops run along the last axis.
    weights = [
        (0.1 if shapes[i][axis] < 2 else 1) * (3 if axis == len(shapes[i]) - 1 else 1)
        for i, axis in axes
    ]
    if not axes:
        return None
    [(chosen, axis)] = random.choices(axes, weights)
    before = shapes[chosen][axis]
    after = extents.near_a_threshold(random, min(before * max(room, 1), longest))
    if not before or after == before or (room and after < before):
        return None

    def scaled(extent: int, multiples: bool) -> int:
        is_multiple = multiples and extent % before == 0
        return extent * after // before if extent == before or is_multiple else extent

    changed = {chosen: (*shapes[chosen][:axis], after, *shapes[chosen][axis + 1 :])}
    if before > 1 and random.random() < 0.6:
        # A model's widths are multiples of each other, and this keeps their proportions.
        multiples = before > 3 and random.random() < 0.5
        every = (tuple(scaled(n, multiples) for n in shape) for shape in shapes)
        changed = {index: shape for index, shape in enumerate(every) if shape != shapes[index]}
    found = resized(rules, program, changed, random)
    if found is None or any(math.prod(shape) > extents.MOST_ELEMENTS for shape in found[0]):
        return None
    sources = tuple(map(with_shape, program.sources, found[0]))
    return program._replace(sources=sources, nodes=found[1])
