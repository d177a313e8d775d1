"""Picks the simpler graphs that are worth a compile."""

import math
from collections.abc import Callable, Iterable, Iterator

from neuri.graph import Graph
from neuri.graph.program import Call, Program, Source
from neuri.graph.uses import arguments_of
from neuri.triage.needs import needs_of
from neuri.triage.ordinary import READABLE_ELEMENTS

_LOW_RANK, _SMALL_INTEGER = 2, 4


class Savings:
    """Wraps a pass, and leaves out what would tell nothing new about the fault."""

    def __init__(self, propose: Callable[[Graph], Iterable[Graph]]) -> None:
        self._propose = propose
        self._edits: dict[int, str] = {}  # By a candidate's digest.

    def candidates(self, rejected: set[int], graph: Graph) -> Iterator[Graph]:
        """An edit that lost the fault is not made again when other parts have changed."""
        failed = {edit for digest, edit in self._edits.items() if digest in rejected}
        before = graph.program()
        for candidate in self._propose(graph):
            after = candidate.program()
            if _outline(before) != _outline(after) and (edit := _edit(before, after)) not in failed:
                self._edits[candidate.digest] = edit
                yield candidate


def _outline(program: Program) -> object:
    """All but the exact value of what is small already."""
    needs = needs_of(program, False)
    sources = list(map(_rough_source, program.sources))
    nodes = [(node.api, list(map(_rough, arguments_of(node)))) for node in program.nodes]
    return needs.general, sources, nodes, program.plan, program.modes, len(program.returns)


def _rough_source(source: Source) -> object:
    """Shrinking a tensor that a script can list is what generalisation undoes."""
    shape = source.type.shape
    if not 0 < math.prod(shape) <= READABLE_ELEMENTS or len(shape) > _LOW_RANK:
        return source
    bare = source._replace(type=source.type._replace(shape=()), recipe=Call(source.recipe.name))
    return bare._replace(strides=source.strides and ())


def _rough(argument: object) -> object:
    return "small" if type(argument) is int and 0 <= argument <= _SMALL_INTEGER else argument


def _edit(before: Program, after: Program) -> str:
    old, new = (
        {*map(repr, (*x.sources, x.plan, x.modes, *(n._replace(outputs=()) for n in x.nodes)))}
        for x in (before, after)
    )
    return repr((sorted(old - new), sorted(new - old)))
