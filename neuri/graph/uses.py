"""The arguments and tensors that a program reads."""

from collections.abc import Callable, Iterator, Mapping

from neuri.graph.program import Argument, Layer, Node, Program, Ref, Source, TensorType


def leaves(argument: Argument) -> Iterator[Argument]:
    """The scalars, names and tensors in an argument."""
    if isinstance(argument, slice):
        argument = (argument.start, argument.stop, argument.step)
    if isinstance(argument, list | tuple):
        for part in argument:
            yield from leaves(part)
    else:
        yield argument


def tensors_in(*arguments: Argument) -> list[int]:
    return [leaf.index for leaf in leaves(arguments) if isinstance(leaf, Ref)]


def arguments_of(node: Node) -> list[Argument]:
    parts = [node.args, *node.kwargs.values()]
    if layer := node.layer:
        parts += [layer.args, *layer.kwargs.values(), *layer.state.values()]
    return list(leaves(parts))


def inputs_of(node: Node) -> list[int]:
    return [each.index for each in arguments_of(node) if isinstance(each, Ref)]


def producers(program: Program) -> list[int | None]:
    """For each tensor, the node that makes it; None for a source."""
    made = [index for index, node in enumerate(program.nodes) for _ in node.outputs]
    return [*[None] * len(program.sources), *made]


def tensor_types(program: Program) -> list[TensorType | None]:
    made = (kind for node in program.nodes for kind in node.outputs)
    return [*(source.type for source in program.sources), *made]


def used_tensors(program: Program) -> set[int]:
    """The tensors that a node reads or the program returns."""
    return set(program.returns).union(*map(inputs_of, program.nodes))


def renumbered(node: Node, numbers: Mapping[int, int]) -> Node:
    """The node, reading tensor `numbers[n]` wherever it read tensor `n`."""

    def convert(leaf: Argument) -> Argument:
        return Ref(numbers[leaf.index]) if isinstance(leaf, Ref) else leaf

    return with_leaves(node, convert)


def with_leaves(node: Node, change: Callable[[Argument], Argument]) -> Node:
    """The node, with each leaf of its arguments, and of its layer's, replaced by `change(leaf)`."""
    args, kwargs, layer = mapped((node.args, node.kwargs, [*(node.layer or ())]), change)
    return node._replace(args=args, kwargs=kwargs, layer=node.layer and Layer(*layer))


def with_source(program: Program, source: Source) -> Program:
    """With one more source, the last, which nothing reads yet."""
    new = len(program.sources)
    numbers = {old: old + (old >= new) for old in range(len(producers(program)))}
    return program._replace(
        sources=(*program.sources, source),
        nodes=tuple(renumbered(node, numbers) for node in program.nodes),
        returns=tuple(numbers[each] for each in program.returns),
    )


def mapped(argument: Argument, change: Callable[[Argument], Argument]) -> Argument:
    """The argument, or a dict of them, with each leaf replaced by `change(leaf)`."""
    kind = type(argument)
    if kind is list or kind is tuple:
        return kind([mapped(part, change) for part in argument])
    if isinstance(argument, dict):
        return {key: mapped(value, change) for key, value in argument.items()}
    if kind is slice:
        return slice(*mapped((argument.start, argument.stop, argument.step), change))
    return change(argument)
