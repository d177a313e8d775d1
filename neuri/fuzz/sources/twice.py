"""A call that is made again on its own result. Compilers merge such pairs, or cancel them."""

from random import Random

from neuri.graph.program import Program, Ref
from neuri.graph.uses import producers, renumbered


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
