"""Joins independent graphs into one, a pack, so that they can share a compile."""

from collections.abc import Sequence
from typing import NamedTuple

from neuri.graph.program import Node, Program
from neuri.graph.uses import renumbered
from neuri.graph.value_steps import VALUE_KEYWORDS

_STEADY_KEYWORDS = VALUE_KEYWORDS | {"steps", "rate"}


class Pack(NamedTuple):
    """The joined program has its members' sources, nodes and results, each in the same order."""

    program: Program
    source_owners: list[int]  # The member that each source came from.
    node_owners: list[int]
    result_owners: list[int]


def can_pack(program: Program) -> bool:
    """A mode would wrap the other members too.

    A plan that changes more than values tests the guards, and one member's guard would recompile
    the pack for another that lacks its own. A model lists tied weights once, so their owners could
    not be counted.
    """
    is_steady = all(step.kwargs.keys() <= _STEADY_KEYWORDS for step in program.plan)
    tied = any(each.tensor and each.role == "weight" for each in program.sources)
    return is_steady and bool(program.nodes) and not (program.modes or program.code or tied)


def packed(members: Sequence[Program]) -> Pack:
    """The members must have equal plans."""
    labels: dict[tuple[int, int], int] = {}  # Each member's are its own.

    def label(owner: int, old: int) -> int:
        return old and labels.setdefault((owner, old), len(labels) + 1)

    sources = [
        source._replace(storage=label(owner, source.storage), tensor=label(owner, source.tensor))
        for owner, member in enumerate(members)
        for source in member.sources
    ]
    nodes: list[Node] = []
    returns: list[int] = []
    next_source, next_output = 0, len(sources)
    for member in members:
        outputs = sum(len(node.outputs) for node in member.nodes)
        numbers = [
            *range(next_source, next_source := next_source + len(member.sources)),
            *range(next_output, next_output := next_output + outputs),
        ]
        nodes += (renumbered(node, dict(enumerate(numbers))) for node in member.nodes)
        returns += (numbers[each] for each in member.returns)
    return Pack(
        members[0]._replace(sources=tuple(sources), nodes=tuple(nodes), returns=tuple(returns)),
        [owner for owner, member in enumerate(members) for _ in member.sources],
        [owner for owner, member in enumerate(members) for _ in member.nodes],
        [owner for owner, member in enumerate(members) for _ in member.returns],
    )
