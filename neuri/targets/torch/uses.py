"""Which tensors a program reads."""

from collections.abc import Iterator

from neuri.program import Argument, Program, Ref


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


def used_tensors(program: Program) -> set[int]:
    """The tensors that a node reads or the program returns."""
    used = set(program.returns)
    for node in program.nodes:
        used.update(tensors_in(node.args, *node.kwargs.values()))
        if layer := node.layer:
            used.update(tensors_in(layer.args, *layer.kwargs.values(), *layer.state.values()))
    return used
