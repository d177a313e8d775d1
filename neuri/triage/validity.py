"""Whether the arguments on which eager mode fails are valid.

The rules learn from what runs, so they accept what the library merely fails to check, such as a
label outside the classes or a kernel size of 0. So a fault must survive without such values.
"""

import re
from collections.abc import Iterator

from neuri._core import Rules
from neuri.graph.outcome import Outcome
from neuri.graph.passes import graphs_of
from neuri.graph.program import Argument, Call, Node, Program, Source
from neuri.graph.uses import leaves, mapped
from neuri.libraries.common.recipes import RANGES
from neuri.triage.executor import RemoteExecutor
from neuri.triage.expression import spelt
from neuri.triage.finding import Fault
from neuri.triage.identity import same_fault
from neuri.triage.reduction import is_accepted

# The keywords for which 0 and negative numbers are usual.
_NO_SIZE = re.compile(r"dim|ax[ie]s|perm|pad|offset|diagonal|mask|begin|start|end|shift|seed|blank")
_LARGEST_SIZE = 64


def doubt(executor: RemoteExecutor, rules: Rules, fault: Fault, seconds: float) -> str:
    """Why the arguments may be invalid. Empty if eager mode runs them, or nothing casts doubt."""
    if fault.pipeline is not None:
        return ""
    if not is_accepted(fault.graph, rules):
        return "neuri's rules do not accept them"
    program = fault.graph.program()
    # Zeros are in range wherever any number is, and ones are no divisor of zero.
    for graph in graphs_of(_with_whole_numbers(program, each) for each in (0, 1)):
        if not same_fault(fault.verdict, executor.plain(graph, seconds)):
            return "it needs particular integers, which may be out of range"
    for argument, other in _with_usual_sizes(program):
        for graph in graphs_of([other]):
            # A number for which 1 is refused is no size.
            if executor.plain(graph, seconds).outcome is Outcome.VALID:
                return f"it needs the argument {argument}, which may be a size out of range"
    return ""


def _with_whole_numbers(program: Program, value: int) -> Program | None:
    def filled(source: Source) -> Source:
        # The rules give an index a recipe with its range.
        is_free = "int" in source.type.dtype and source.recipe.name not in RANGES
        return source._replace(recipe=Call("full", (value,))) if is_free else source

    sources = tuple(map(filled, program.sources))
    return program._replace(sources=sources) if sources != program.sources else None


def _with_usual_sizes(program: Program) -> Iterator[tuple[str, Program]]:
    """With ones for the odd numbers in one argument. That argument comes with it."""
    nodes = [node._replace(outputs=(None,) * len(node.outputs)) for node in program.nodes]
    for index, node in enumerate(nodes):
        others = list(_in_arguments(node.args, node.kwargs))
        changed: list[tuple[str, Node]] = [
            (text, node._replace(args=args, kwargs=kwargs)) for text, args, kwargs in others
        ]
        if layer := node.layer:
            for text, args, kwargs in _in_arguments(layer.args, layer.kwargs):
                changed.append(
                    (text, node._replace(layer=layer._replace(args=args, kwargs=kwargs)))
                )
        for text, other in changed:
            yield text, program._replace(nodes=(*nodes[:index], other, *nodes[index + 1 :]))


def _in_arguments(
    args: tuple[Argument, ...], kwargs: dict[str, Argument]
) -> Iterator[tuple[str, tuple[Argument, ...], dict[str, Argument]]]:
    for place, value in enumerate(args):
        if any(map(_is_odd, leaves(value))):
            yield spelt(value), (*args[:place], _usual(value), *args[place + 1 :]), kwargs
    for key, value in kwargs.items():
        if any(map(_is_odd, leaves(value))) and not _NO_SIZE.search(key):
            yield f"{key}={spelt(value)}", args, {**kwargs, key: _usual(value)}


def _is_odd(leaf: Argument) -> bool:
    return type(leaf) is int and not 0 < leaf <= _LARGEST_SIZE


def _usual(argument: Argument) -> Argument:
    return mapped(argument, lambda leaf: 1 if _is_odd(leaf) else leaf)
