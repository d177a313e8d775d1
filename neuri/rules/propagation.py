"""Carries a change of extents through a graph, with the rules as the judge of each call."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, combinations, count, islice
from random import Random

from neuri._core import Graph, Rules
from neuri.graph.program import Argument, Call, Layer, Node, Program, Source, TensorType
from neuri.graph.uses import arguments_of, inputs_of, mapped, renumbered

_MOST_REPAIRS = 40  # Of one call.
_ANY_VALUES = Call("normal")
_MOST_ELEMENTS = 1 << 24  # A graph cannot state a much larger source.


def _output_types(
    rules: Rules, program: Program, node: Node, types: Sequence[TensorType]
) -> list[TensorType] | None:
    """What the call gives on tensors of these types; None unless the rules accept it and know."""
    read = list(dict.fromkeys(inputs_of(node)))
    sources = tuple(_operand(program, each, types[each]) for each in read)
    alone = renumbered(node, {old: new for new, old in enumerate(read)})
    alone = alone._replace(outputs=(None,) * len(node.outputs))
    if not node.outputs or any(math.prod(types[each].shape) > _MOST_ELEMENTS for each in read):
        return None
    [prediction] = rules.predict(Graph(Program(program.library, sources, (alone,), (len(read),))))
    known = list(filter(None, prediction.outputs))
    return known if prediction.verdict == "accepted" and len(known) == len(node.outputs) else None


def _operand(program: Program, tensor: int, kind: TensorType) -> Source:
    """A source keeps its recipe, since a rule may need values such as indices within an axis."""
    if tensor >= len(program.sources):
        return Source("input", kind, _ANY_VALUES)
    source = program.sources[tensor]
    is_outgrown = kind != source.type and source.recipe.name in ("literal", "file")
    return Source("input", kind, _ANY_VALUES if is_outgrown else source.recipe)


def retyped(rules: Rules, program: Program) -> Program | None:
    """With the types that follow from its sources; None unless the rules accept every call."""
    types, nodes = [each.type for each in program.sources], []
    for node in program.nodes:
        if (outputs := _output_types(rules, program, node, types)) is None:
            return None
        nodes.append(node._replace(outputs=tuple(outputs)))
        types += outputs
    return program._replace(nodes=tuple(nodes))


def with_numbers(node: Node, numbers: Mapping[int, Argument]) -> Node:
    """With other values for some of `arguments_of(node)`, by their places there."""
    places = count()

    def change(leaf: Argument) -> Argument:
        return numbers.get(next(places), leaf)

    args, kwargs, layer = mapped((node.args, node.kwargs, [*(node.layer or ())]), change)
    return node._replace(args=args, kwargs=kwargs, layer=node.layer and Layer(*layer))


def resized(
    rules: Rules, program: Program, shapes: Mapping[int, tuple[int, ...]], random: Random
) -> tuple[list[tuple[int, ...]], tuple[Node, ...]] | None:
    """Gives some sources other shapes, and mends the calls that then fail.

    Returns the shape of every source, and the nodes. The program must state all its types.
    """
    old = [each.type for each in program.sources]
    new = [kind._replace(shape=shapes.get(index, kind.shape)) for index, kind in enumerate(old)]
    free = set(range(len(old))) - shapes.keys()  # No call has read them, so they may still change.
    nodes = []
    for node in program.nodes:
        if None in node.outputs:
            return None
        read, stated = inputs_of(node), list(filter(None, node.outputs))
        outputs: list[TensorType] | None = stated
        if any(old[each] != new[each] for each in read):
            for node, types in islice(_repairs(node, old, new, free, random), _MOST_REPAIRS):  # noqa: B020
                if outputs := _output_types(rules, program, node, types):
                    new = types
                    break
        if outputs is None:
            return None
        nodes.append(node._replace(outputs=tuple(outputs)))
        old, new, free = old + stated, new + outputs, free - set(read)
    return [kind.shape for kind in new[: len(program.sources)]], tuple(nodes)


def _repairs(
    node: Node, old: list[TensorType], new: list[TensorType], free: set[int], random: Random
) -> Iterator[tuple[Node, list[TensorType]]]:
    """The call as it is, and then with a few of its numbers, or of its free extents, scaled too."""
    yield node, new
    read = list(dict.fromkeys(inputs_of(node)))
    changes = {
        pair: None
        for each in read
        for pair in zip(old[each].shape, new[each].shape, strict=False)
        if pair[0] != pair[1] and pair[0]
    }
    # A place is an axis of a source, or with the source None an argument.
    numbers: dict[tuple[int | None, int], int] = {
        (None, place): each for place, each in enumerate(arguments_of(node)) if type(each) is int
    }
    for source in free.intersection(read):
        numbers |= {(source, axis): each for axis, each in enumerate(old[source].shape)}
    equal, related = [], []
    for place, number in numbers.items():
        for before, after in changes:
            if number == before:
                equal.append((place, after))
            elif number > 1 and number * after % before == 0:
                related.append((place, number * after // before))
    random.shuffle(equal)
    random.shuffle(related)
    edits = equal + related
    few = (chosen for size in (1, 2, 3) for chosen in combinations(edits, size))
    for chosen in chain([tuple(equal)], few):
        yield _edited(node, new, chosen)


def _edited(
    node: Node, types: list[TensorType], edits: Iterable[tuple[tuple[int | None, int], int]]
) -> tuple[Node, list[TensorType]]:
    types, numbers = list(types), {}
    for (source, place), number in edits:
        if source is None:
            numbers[place] = number
        else:
            shape = types[source].shape
            types[source] = types[source]._replace(
                shape=(*shape[:place], number, *shape[place + 1 :])
            )
    return with_numbers(node, numbers), types
