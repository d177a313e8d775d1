"""Finds the argument that a compiler's rewrite overlooks.

A fused attention may give, for `softmax(x, 0)`, just what eager mode gives for `softmax(x, -1)`:
it acts *as if* the argument were -1. One rewrite can lack several checks, and each is a fault of
its own in the same few operators.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import permutations
from typing import NamedTuple

from neuri._core import Rules
from neuri.errors import FormatError
from neuri.graph import Graph
from neuri.graph.program import Argument, Node

_AXES = (-1, 0, 1, 2, 3, -2)
_MOST_PERMUTED = 4
_FLAG = re.compile(r"(\w+)=(True|False)\b")


class AsIf(NamedTuple):
    api: str
    keyword: str | None
    given: Argument
    assumed: Argument

    @property
    def kind(self) -> str:
        """What kind of argument it is. Unlike its keyword, that is the same in any spelling."""
        return {bool: "flag", float: "factor"}.get(type(self.given), "integer")

    def __str__(self) -> str:
        name = f"{self.keyword}=" if self.keyword else ""
        return f"`{self.api}` had `{name}{self.assumed!r}` in place of `{name}{self.given!r}`"


def alternatives(graph: Graph, rules: Rules) -> Iterator[tuple[AsIf, Graph]]:
    """The graph with one argument changed, to each value that a rewrite might take for granted."""
    program = graph.program()
    nodes = [node._replace(outputs=(None,) * len(node.outputs)) for node in program.nodes]
    for index, node in enumerate(nodes):
        for as_if, other in _changed(node, _flags(node.api, rules)):
            changed = program._replace(nodes=(*nodes[:index], other, *nodes[index + 1 :]))
            with suppress(FormatError):
                yield as_if, Graph(changed)


def _changed(node: Node, flags: set[tuple[str, bool]]) -> Iterator[tuple[AsIf, Node]]:
    for place, given in enumerate(node.args):
        for assumed in _usual(given):
            args = (*node.args[:place], assumed, *node.args[place + 1 :])
            yield AsIf(node.api, None, given, assumed), node._replace(args=args)
    for keyword, given in node.kwargs.items():
        for assumed in _usual(given):
            kwargs = {**node.kwargs, keyword: assumed}
            yield AsIf(node.api, keyword, given, assumed), node._replace(kwargs=kwargs)
    for keyword, flag in sorted(flags):
        if keyword not in node.kwargs:
            kwargs = {**node.kwargs, keyword: flag}
            yield AsIf(node.api, keyword, not flag, flag), node._replace(kwargs=kwargs)


def _flags(api: str, rules: Rules) -> set[tuple[str, bool]]:
    """The boolean keywords that the API's rules set, which a call may have left out."""
    headings = (rules[index].text.partition("\n")[0] for index in rules.of_api(api))
    return {(name, value == "True") for each in headings for name, value in _FLAG.findall(each)}


def _usual(given: Argument) -> list[Argument]:
    values: list[Argument] = []
    if isinstance(given, bool):
        values = [not given]
    elif isinstance(given, float):
        values = [1.0, 0.0, -given]
    elif isinstance(given, int):
        values = list(_AXES)
    elif isinstance(given, list | tuple) and all(type(each) is int for each in given):
        orders = permutations(sorted(given)) if len(given) <= _MOST_PERMUTED else ()
        lists = [*([axis] for axis in _AXES), [0] * len(given), [1] * len(given), *orders]
        values = [type(given)(each) for each in dict.fromkeys(map(tuple, lists))]
    return [each for each in values if each != given]
