"""Edits that use a call or a tensor of a graph again. Compilers merge or cancel such repeats."""

from random import Random

from neuri.graph.cut import keep
from neuri.graph.program import Program, Ref
from neuri.graph.uses import inputs_of, producers, renumbered, tensor_types


def with_a_call_twice(program: Program, random: Random) -> Program:
    """The program itself if no call suits. The new one may not run."""
    suited = [
        index
        for index, node in enumerate(program.nodes)
        if len(node.outputs) == 1 and node.args and isinstance(node.args[0], Ref)
    ]
    if not suited:
        return program
    index, makers = random.choice(suited), producers(program)
    node, result = program.nodes[index], makers.index(index)
    numbers = {old: old + (old >= result) for old in range(len(makers))}
    later = [node._replace(args=(Ref(result), *node.args[1:]))]
    later += (renumbered(each, numbers) for each in program.nodes[index + 1 :])
    untyped = (each._replace(outputs=(None,) * len(each.outputs)) for each in later)
    return program._replace(
        nodes=(*program.nodes[: index + 1], *untyped),
        returns=tuple(numbers[each] for each in program.returns),
    )


def with_an_operand_again(program: Program, random: Random) -> Program:
    """A later call reads an earlier tensor in place of a source of its own, as in `x - x.mean()`.

    The program itself if no call suits. The new one may not run.
    """
    makers, types = producers(program), tensor_types(program)
    options = []
    for index, node in enumerate(program.nodes):
        earlier = {each for before in program.nodes[:index] for each in inputs_of(before)}
        earlier.update(at for at, maker in enumerate(makers) if maker is not None and maker < index)
        options += [
            (index, old, new)
            for old in inputs_of(node)
            if makers[old] is None and old not in earlier
            for new in sorted(earlier.difference(inputs_of(node)))
            if (a := types[old]) and (b := types[new]) and a.dtype == b.dtype
        ]
    if not options:
        return program
    index, old, new = random.choice(options)
    numbers = {each: each for each in range(len(makers))} | {old: new}
    later = (renumbered(each, numbers) for each in program.nodes[index:])
    untyped = (each._replace(outputs=(None,) * len(each.outputs)) for each in later)
    rewired = program._replace(nodes=(*program.nodes[:index], *untyped))
    return keep(rewired, range(len(rewired.nodes)), ()) or program
