"""Passes of the reducer that the core lacks, since they need real values or a library's advice."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from neuri.errors import FormatError
from neuri.graph import Graph
from neuri.graph.cut import Snapshot, keep
from neuri.graph.program import Call, Node, Program, Source
from neuri.graph.uses import producers, renumbered


def parts(
    program: Program, choices: Iterable[Sequence[int]], snapshots: Sequence[Snapshot | None] = ()
) -> Iterator[Graph]:
    """A graph for each choice of nodes. What the others computed comes from the snapshots."""
    return graphs_of(keep(program, nodes, snapshots) for nodes in choices if nodes)


def without_a_chunk(
    program: Program, size: int, snapshots: Sequence[Snapshot | None]
) -> Iterator[Graph]:
    """Later chunks go first, so that the first node that is wrong ends up last."""
    count = len(program.nodes)
    rests = ([*range(stop - size), *range(stop, count)] for stop in range(count, 0, -size))
    return parts(program, rests, snapshots)


def with_stand_ins(program: Program, index: int, stand_ins: Iterable[Node]) -> Iterator[Graph]:
    """Each in the place of one node, without the sources that only that node read."""
    for other in stand_ins:
        yield from parts(_replaced(program, index, other), [range(len(program.nodes))])


def _replaced(program: Program, index: int, other: Node) -> Program:
    """If `other` has fewer results, its first is read in the place of those that it lacks."""
    before, (node, *after) = program.nodes[:index], program.nodes[index:]
    if other.outputs and (lost := len(node.outputs) - len(other.outputs)) > 0:
        first = len(program.sources) + sum(len(each.outputs) for each in before)
        end = first + len(other.outputs)
        later = range(end, len(producers(program)) - lost)
        moved = dict(enumerate([*range(end), *[first] * lost, *later]))
        after = [renumbered(each, moved) for each in after]
        program = program._replace(returns=tuple(dict.fromkeys(moved[n] for n in program.returns)))
    return program._replace(nodes=(*before, other, *after))


def plainer_plans(program: Program) -> Iterator[Graph]:
    if program.modes:
        yield Graph(program._replace(modes=()))
    names = ["forward", *["backward"] * any(step.name != "forward" for step in program.plan)]
    for name in names:
        if program.plan != (Call(name),):
            yield Graph(program._replace(plan=(Call(name),)))


def without_literals(program: Program) -> Iterator[Graph]:
    """With random values in place of all literals, which make a script hard to read."""
    for integers_too in True, False:  # The second try is for integers that are indices.
        sources = tuple(
            each._replace(recipe=Call("normal", (), {"seed": seed}))
            if each.recipe.name == "literal"
            and (integers_too or "float" in each.type.dtype or "complex" in each.type.dtype)
            else each
            for seed, each in enumerate(program.sources)
        )
        if sources != program.sources:
            dense = tuple(each._replace(strides=None, offset=0) for each in sources)
            yield from graphs_of(program._replace(sources=each) for each in (dense, sources))


def with_small_extents(program: Program) -> Iterator[Graph]:
    """With every extent at most 2, then 3. One success saves a step for each axis."""
    if any("shapes" in step.kwargs for step in program.plan):
        return
    nodes = tuple(each._replace(outputs=(None,) * len(each.outputs)) for each in program.nodes)
    for most in 2, 3:
        sources = tuple(_cropped(each, most) for each in program.sources)
        if sources != program.sources:
            yield from graphs_of([program._replace(sources=sources, nodes=nodes)])


def _cropped(source: Source, most: int) -> Source:
    """A literal keeps its first values, and strides keep the order of the axes in memory."""
    shape, recipe = tuple(min(extent, most) for extent in source.type.shape), source.recipe
    if shape == source.type.shape or recipe.name == "file":
        return source
    if recipe.name == "literal":
        recipe = recipe._replace(args=recipe.args[: math.prod(shape)])
    strides = source.strides
    if strides:
        order = sorted(range(len(shape)), key=strides.__getitem__)
        inner = (order[: order.index(axis)] for axis in range(len(shape)))
        strides = tuple(math.prod(shape[each] for each in axes) for axes in inner)
    return source._replace(type=source.type._replace(shape=shape), recipe=recipe, strides=strides)


def with_one_element(program: Program, element: Sequence[int]) -> Iterator[Graph]:
    """Each literal gives way to the value that it has at this index, as broadcasting reads it."""

    def filled(source: Source) -> Source:
        shape, (name, values, _) = source.type.shape, source.recipe
        if name != "literal" or "complex" in source.type.dtype or len(values) < 2:
            return source
        place = 0
        for extent, index in zip(shape, [*[0] * len(shape), *element][-len(shape) :], strict=True):
            place = place * extent + min(index, extent - 1)
        return source._replace(recipe=Call("full", (values[place],)))

    sources = tuple(map(filled, program.sources))
    return graphs_of([program._replace(sources=sources)] * (sources != program.sources))


def with_one_extreme(program: Program, index: int) -> Iterator[Graph]:
    """With `full(-99)` for a source's `literal(3, -99, 7)`, say, since `full` can shrink."""
    sources, recipe = list(program.sources), program.sources[index].recipe
    if recipe.name == "literal" and recipe.args and "complex" not in sources[index].type.dtype:
        nan = [math.nan] * any(map(math.isnan, recipe.args))
        # A boundary value, such as 0.5 or a threshold, is there several times.
        repeated = [value for value, count in Counter(recipe.args).most_common(2) if count > 1]
        for value in (min(recipe.args), max(recipe.args), *nan, *repeated):
            sources[index] = sources[index]._replace(recipe=Call("full", (value,)))
            yield from graphs_of([program._replace(sources=tuple(sources))])


def graphs_of(programs: Iterable[Program | None]) -> Iterator[Graph]:
    """Skips what is no graph: a cut can leave nothing to return, or a value that has no literal."""
    for program in filter(None, programs):
        with suppress(FormatError):
            yield Graph(program)
