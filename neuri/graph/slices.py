"""Which nodes of a program depend on each other."""

from neuri.graph.program import Program
from neuri.graph.uses import inputs_of, producers


def ancestors(program: Program, tensor: int) -> set[int]:
    """The nodes from which the tensor is computed. A later write to it is not among them."""
    makers, found, tensors = producers(program), set[int](), [tensor]
    while tensors:
        if (index := makers[tensors.pop()]) is not None and index not in found:
            found.add(index)
            tensors += inputs_of(program.nodes[index])
    return found


def components(program: Program) -> list[list[int]]:
    """The groups of nodes that share no tensor and no storage with another."""
    makers, groups = producers(program), list[tuple[set[object], list[int]]]()
    for index, node in enumerate(program.nodes):
        held: set[object] = {*inputs_of(node), *(t for t, at in enumerate(makers) if at == index)}
        for source in (program.sources[t] for t in inputs_of(node) if makers[t] is None):
            labels = ("storage", source.storage), ("tensor", source.tensor)
            held.update(each for each in labels if each[1])
        joined = [each for each in groups if each[0] & held]
        groups = [each for each in groups if each not in joined]
        nodes = sorted([index, *(at for _, each in joined for at in each)])
        groups.append((held.union(*(each for each, _ in joined)), nodes))
    return sorted(nodes for _, nodes in groups)
