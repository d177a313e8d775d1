"""Recognises a known fault in a graph, without running it.

A fault's *trigger* is the set of features of its reduced graph: the operators, what is unusual
in their arguments, and which feeds which, as in `{"pad", "pad negative", "pad after neg"}`. The
fault needs all that survived reduction, so a graph with every feature probably has the fault too.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TypeAlias, TypeVar

from neuri.graph import Graph
from neuri.graph.program import DType, Node, Program, Source, TensorType
from neuri.graph.uses import arguments_of, inputs_of, producers, tensor_types
from neuri.libraries.common.library import Library
from neuri.triage import code_features
from neuri.triage.circumstances import circumstances
from neuri.triage.finding import Fault

T = TypeVar("T")
Trigger: TypeAlias = frozenset[str]

_WITHOUT = " without the argument "
_COMMON_MARKS = (" in place", " zero", " 0-d")
_HUGE = 1 << 16  # A size from which products of two overflow 32 bits.


def trigger_of(fault: Fault, original: Graph, library: Library) -> Trigger | None:
    """None for a bare `add`, say. That is in most graphs, so the fault must need something else."""
    if fault.graph.has_code:
        needed = code_features.features(fault.graph, library)
        needed &= code_features.features(original, library)
        kept = list(filter(code_features.rarity, needed))
        return code_features.as_trigger(kept) if kept else None
    # What reduction brought in, such as a rank of 0, the fault can evidently do without.
    trigger = _features(fault.graph.program(), library)
    if not original.has_code:
        # The operators and their connections stay, or what is left might match most graphs.
        structure = {each for each in trigger if " " not in each or " after " in each}
        has_others = not {each for each in structure if " " not in each}.issubset(
            map(library.operator, original.apis)
        )
        trigger &= _features(original.program(), library) | (structure if has_others else set())
    is_common = None not in map(library.family, fault.graph.apis)
    if is_common and all(" " not in each or each.endswith(_COMMON_MARKS) for each in trigger):
        return None
    if as_if := fault.as_if:  # Or the trigger would match the very graphs that are right.
        trigger |= {f"{_name(as_if.api)}{_WITHOUT}{as_if.assumed!r}"}
    return trigger


def present(
    triggers: Iterable[tuple[T, Trigger]], graph: Graph, library: Library
) -> Iterator[tuple[T, Trigger]]:
    """Given pairs of a fault and a trigger, those whose trigger the graph has."""
    if graph.has_code:
        of_code = [pair for pair in triggers if code_features.CODE in pair[1]]
        held = code_features.as_trigger(code_features.features(graph, library) if of_code else ())
        return (pair for pair in of_code if pair[1] <= held)
    operators = {library.operator(api) for api in graph.apis}
    # The eager loop asks about every graph, and the names of operators rule out nearly all.
    possible = [
        (fault, trigger)
        for fault, trigger in triggers
        if all(" " in feature or feature in operators for feature in trigger)
    ]
    features = _features(graph.program(), library) if possible else frozenset()
    return (pair for pair in possible if _fits(pair[1], features, graph))


def nodes_of(trigger: Trigger, graph: Graph, library: Library) -> list[int]:
    """Nodes without which the graph lacks the trigger: the unusual ones, if it names any."""
    named = [i for i, api in enumerate(graph.apis) if library.operator(api) in trigger]
    return [i for i in named if library.family(graph.apis[i]) is None] or named


def marks_of(nodes: Collection[int], graph: Graph) -> set[str]:
    """All that is unusual about the arguments of these nodes."""
    program = graph.program()
    types, marks = tensor_types(program), set[str]()
    for node in (program.nodes[index] for index in nodes):
        marks.update(_argument_marks(node))
        marks.update(*(operand_marks(program, types, tensor) for tensor in inputs_of(node)))
    return marks


def _fits(trigger: Trigger, present: frozenset[str], graph: Graph) -> bool:
    def is_lacking(feature: str) -> bool:
        name, _, value = feature.partition(_WITHOUT)
        return bool(value) and any(
            value not in map(repr, (*node.args, *node.kwargs.values()))
            for node in graph.program().nodes
            if _name(node.api) == name
        )

    return all(map(is_lacking, trigger - present))


def _name(api: str) -> str:
    return api.rpartition(".")[2]


def _features(program: Program, library: Library) -> frozenset[str]:
    """Every feature but an operator's bare name has a space in it."""
    names = [library.operator(node.api) for node in program.nodes]
    maker = producers(program)
    types = tensor_types(program)
    features = set(names)
    features.update("plan backward" for step in program.plan if step.name != "forward")
    features.update("plan shapes" for step in program.plan if "shapes" in step.kwargs)
    features.update(f"called with {each}" for each in circumstances(program))
    features.update(f"under {mode.name}" for mode in program.modes)
    features.update(f"under {mode.name} {mode.args}" for mode in program.modes if mode.args)
    for step in program.plan:
        features.update(f"plan {each}" for each in step.kwargs.values() if isinstance(each, str))
    for name, node in zip(names, program.nodes, strict=True):
        marks = set(_argument_marks(node))
        if library.family(node.api) == "write":
            marks.add("in place")
        for tensor in inputs_of(node):
            marks.update(operand_marks(program, types, tensor))
            if (index := maker[tensor]) is not None:
                marks.add(f"after {names[index]}")
        features.update(f"{name} {mark}" for mark in marks)
    return frozenset(features)


def _argument_marks(node: Node) -> Iterator[str]:
    for key, value in {**node.kwargs, **(node.layer.kwargs if node.layer else {})}.items():
        yield f"{key}={value}" if isinstance(value, bool | str) else f"{key}="
    yield from value_marks(node)


def operand_marks(
    program: Program, types: Sequence[TensorType | None], tensor: int
) -> Iterator[str]:
    yield from _type_marks(types[tensor])
    if tensor < len(program.sources):
        yield from _source_marks(program.sources[tensor])


def value_marks(node: Node) -> Iterator[str]:
    for argument in arguments_of(node):
        if isinstance(argument, DType):
            yield f"to {_dtype_class(argument.name)}"
        elif isinstance(argument, bool | str):
            yield f"with {argument}"
        elif isinstance(argument, int | float):
            if not abs(argument) < _HUGE:
                yield "huge"
            if argument <= 0:
                yield "negative" if argument else "zero"


def _type_marks(kind: TensorType | None) -> Iterator[str]:
    if kind is not None:
        if kind.dtype != "float32":
            yield _dtype_class(kind.dtype)
        if 0 in kind.shape or not kind.shape:
            yield "empty" if kind.shape else "0-d"


def _source_marks(source: Source) -> Iterator[str]:
    if source.role != "input":
        yield source.role
    if source.layout or source.strides:
        yield source.layout or "strided"
    numbers = [each for each in source.recipe.args if isinstance(each, float)]
    if source.recipe.name == "special" or not all(map(math.isfinite, numbers)):
        yield "special values"


def _dtype_class(dtype: str) -> str:
    return "16-bit" if dtype.endswith("float16") else dtype.rstrip("0123456789")
