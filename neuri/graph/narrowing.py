"""A pass that makes a graph's large numbers small, such as every 256 into 32.

It uses no rules, so only a run can tell which changes leave the graph valid.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import TypeAlias

from neuri.graph import Graph
from neuri.graph.program import Argument, Call, Layer, Node, Program, Source
from neuri.graph.reducer import Reducer
from neuri.graph.uses import inputs_of, mapped, tensor_types

# Runs a graph, and gives it with the types that the run showed, or None if it is not valid.
Run: TypeAlias = Callable[[Graph], Graph | None]

# Kernel sizes, strides and axes are at most this. A larger number is taken for a tensor's width.
_LARGEST_KEPT = 16
_SMALL_TENSOR = 4096  # Elements. A part with no larger tensor is left as it is.
_SHAPES_KEPT = 5


def narrow(graph: Graph, run: Run) -> Graph:
    """The same calls on smaller tensors, with as many input shapes for each API, up to five."""
    wanted = _shape_counts(graph.program())
    run = cache(run)

    def is_smaller_and_as_diverse(candidates: list[Graph]) -> list[bool]:
        [typed] = map(run, candidates)
        if typed is None or typed.elements >= reducer.graph.elements:
            return [False]
        counts = _shape_counts(typed.program())
        return [all(counts[api] >= count for api, count in wanted.items())]

    reducer = Reducer(graph, is_smaller_and_as_diverse, lambda each: run(each) or each)
    for nodes in _parts(graph.program()):
        reducer.repeat(partial(_narrower, nodes))
    return reducer.graph


def _narrower(nodes: set[int], graph: Graph) -> Iterator[Graph]:
    program = graph.program()
    return (Graph(_renumbered(program, nodes, each)) for each in _changes(program, nodes))


def _shape_counts(program: Program) -> dict[str, int]:
    types = tensor_types(program)
    shapes: defaultdict[str, set[tuple[int, ...]]] = defaultdict(set)
    for node in program.nodes:
        shapes[node.api].update(kind.shape for i in inputs_of(node)[:1] if (kind := types[i]))
    return {api: min(len(each), _SHAPES_KEPT) for api, each in shapes.items()}


def _parts(program: Program) -> list[set[int]]:
    """The sets of nodes that share no tensor with any other."""
    parts: list[tuple[set[int], set[int]]] = []
    first = len(program.sources)
    for index, node in enumerate(program.nodes):
        nodes, tensors = {index}, {*inputs_of(node), *range(first, first + len(node.outputs))}
        first += len(node.outputs)
        for joined in [part for part in parts if part[1] & tensors]:
            parts.remove(joined)
            nodes, tensors = nodes | joined[0], tensors | joined[1]
        parts.append((nodes, tensors))
    return [nodes for nodes, _ in parts]


def _sources(program: Program, nodes: set[int]) -> set[int]:
    reads = (tensor for index in nodes for tensor in inputs_of(program.nodes[index]))
    return {tensor for tensor in reads if tensor < len(program.sources)}


def _changes(program: Program, nodes: set[int]) -> Iterator[dict[int, int]]:
    """Numbers to replace, boldest first. Equal numbers usually have to stay equal."""
    shapes = [program.sources[index].type.shape for index in _sources(program, nodes)]
    kinds = [kind for index in nodes for kind in program.nodes[index].outputs if kind]
    shapes += [kind.shape for kind in kinds]
    if all(math.prod(shape) <= _SMALL_TENSOR for shape in shapes):
        return
    large = sorted({n for shape in shapes for n in shape if n >= _LARGEST_KEPT}, reverse=True)
    for divisor in (8, 4, 2):
        # Dividing them all keeps their sums and ratios. A 16 may be a width, or a kernel.
        for numbers in dict.fromkeys([tuple(n for n in large if n > _LARGEST_KEPT), tuple(large)]):
            yield {n: n // divisor for n in numbers}
    for number in large:
        if number > _LARGEST_KEPT:
            yield from ({number: small} for small in (number // 8, number // 8 + 1, number // 2))


def _renumbered(program: Program, nodes: set[int], change: Mapping[int, int]) -> Program:
    sources = _sources(program, nodes)
    return program._replace(
        sources=tuple(
            _source(each, change) if index in sources else each
            for index, each in enumerate(program.sources)
        ),
        nodes=tuple(
            _node(each, change) if index in nodes else each
            for index, each in enumerate(program.nodes)
        ),
    )


def _argument(value: Argument, change: Mapping[int, int]) -> Argument:
    return mapped(value, lambda leaf: change.get(leaf, leaf) if type(leaf) is int else leaf)


def _node(node: Node, change: Mapping[int, int]) -> Node:
    args, kwargs = _argument((node.args, node.kwargs), change)
    layer = node.layer and Layer(*_argument(tuple(node.layer), change))
    return Node(node.api, args, kwargs, (None,) * len(node.outputs), layer)


def _source(source: Source, change: Mapping[int, int]) -> Source:
    (dtype, shape), recipe = source.type, source.recipe
    smaller = _argument(shape, change)
    is_whole = "int" in dtype or dtype == "bool"
    if recipe.name == "file" or (recipe.name == "literal" and smaller != shape):
        # Indices of 0 and 1 fit any table. A vector may be a variance, so it stays positive.
        vector = Call("uniform", (0.5, 1.5)) if len(shape) == 1 else Call("normal")
        recipe = Call("integers", (0, 2)) if is_whole else vector
    elif is_whole:
        recipe = recipe._replace(args=_argument(recipe.args, change))  # It may spell a shape.
    if smaller == shape:
        return source._replace(recipe=recipe)
    return Source(source.role, source.type._replace(shape=smaller), recipe)
