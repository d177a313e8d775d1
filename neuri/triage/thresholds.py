"""Shrinks a fault's large extents to the threshold that it needs, in few tries.

Halving alone stops at up to twice the threshold, and steps of one from there take hundreds.
"""

from collections.abc import Iterator
from random import Random

from neuri._core import Rules
from neuri.graph import Graph
from neuri.graph.passes import graphs_of
from neuri.graph.program import Call, Program, Source
from neuri.graph.reducer import Reducer
from neuri.graph.uses import mapped
from neuri.libraries.common.recipes import RANGES, with_shape
from neuri.rules.propagation import resized

_SMALL = 12  # The core's pass is quick enough for such extents.
# Each fills vectors or chunks, exactly or with one element to spare. Faults of a loop's tail come
# and go as the extent grows, so a bisection alone might end at any of them.
_LADDER = (2, 5, 8, 9, 16, 17, 32, 33, 64, 65, 129, 257, 513, 1025, 2049, 4097)


def shrink_extents(reducer: Reducer, rules: Rules) -> None:
    """Equal extents shrink together, the largest first."""
    program = reducer.graph.program()
    if program.code or any("shapes" in step.kwargs for step in program.plan):
        return
    extents = {n for source in program.sources for n in source.type.shape if n > _SMALL}
    for extent in sorted(extents, reverse=True):
        _shrink(reducer, rules, extent)


def _shrink(reducer: Reducer, rules: Rules, extent: int) -> None:
    program = reducer.graph.program()

    def least_that_holds(others: list[int]) -> int | None:
        graphs = {g: n for n in others for g in _with_extent(program, rules, extent, n)}
        taken = reducer.once(graphs)
        return None if taken is None else graphs[taken]

    high = least_that_holds([n for n in _LADDER if n < extent]) or extent
    low = max((n for n in _LADDER if n < high), default=high - 1)
    if high - low > 1 and least_that_holds([high - 1]):
        high -= 1
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if least_that_holds([middle]) else (middle, high)


def _with_extent(program: Program, rules: Rules, old: int, new: int) -> Iterator[Graph]:
    """Where the rules do not know a call, the numbers in it that equal the extent change too."""

    def changed(number: object) -> object:
        return new if type(number) is int and number == old else number

    def with_indices_inside(source: Source) -> Source:
        name, args, kwargs = source.recipe
        if name not in RANGES:
            return source
        return source._replace(recipe=Call(name, mapped(args, changed), kwargs))

    program = program._replace(sources=tuple(map(with_indices_inside, program.sources)))
    shapes = [mapped(source.type.shape, changed) for source in program.sources]
    given = {i: shape for i, shape in enumerate(shapes) if shape != program.sources[i].type.shape}
    if found := resized(rules, program, given, Random(0)):
        shapes, nodes = found
    else:
        nodes = tuple(
            node._replace(
                args=mapped(node.args, changed),
                kwargs=mapped(node.kwargs, changed),
                outputs=(None,) * len(node.outputs),
            )
            for node in program.nodes
        )
    sources = tuple(map(with_shape, program.sources, shapes))
    return graphs_of([program._replace(sources=sources, nodes=nodes)] if given else [])
