"""Passes of the reducer that leave a plan only the calls, and the changes, that a fault needs."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, islice
from typing import TypeAlias

from neuri.graph import Graph
from neuri.graph.cut import LITERAL_ELEMENTS
from neuri.graph.passes import graphs_of
from neuri.graph.program import SCALAR, Argument, Call, Program, Ref, Source
from neuri.graph.uses import with_leaves
from neuri.graph.value_steps import VALUE_KEYWORDS, own_steps

# The sources as a step sees them.
StepSources: TypeAlias = Callable[[Program, Call], Sequence[Source]]

_TRAINING = frozenset({"steps", "rate", "loss", "optimizer"})
_INPUTS = VALUE_KEYWORDS | {"shapes", "change"}


def single_calls(
    program: Program, step_sources: StepSources, failing: int | None
) -> Iterator[Graph]:
    """One step alone, with its inputs written into the sources: the failing one, or else each."""
    steps = program.plan if failing is None else [program.plan[failing]]
    folded = (_folded(program, step, step_sources(program, step)) for step in steps)
    return graphs_of(each for each in folded if each != program)


def _folded(program: Program, step: Call, seen: Sequence[Source]) -> Program:
    is_long = any(
        each.recipe.name == "cycled" and math.prod(each.type.shape) > LITERAL_ELEMENTS
        for each in seen
    )
    if is_long:  # The step still has to make the values.
        return program._replace(plan=(step,))
    sources = tuple(map(written_out, seen))
    nodes = program.nodes
    if [each.type for each in sources] != [each.type for each in program.sources]:
        nodes = tuple(each._replace(outputs=(None,) * len(each.outputs)) for each in nodes)
    rest = {key: value for key, value in step.kwargs.items() if key not in _INPUTS}
    return program._replace(sources=sources, nodes=nodes, plan=(step._replace(kwargs=rest),))


def written_out(source: Source) -> Source:
    """A source as a step sees it, in a form that a graph can hold."""
    recipe = source.recipe
    if recipe.name == "cycled":
        recipe = Call("literal", tuple(islice(cycle(recipe.args), math.prod(source.type.shape))))
    return source._replace(recipe=recipe, changes=None)


def plainer_sequences(program: Program) -> Iterator[Graph]:
    """Without the value steps, one step, one keyword, one list of changes or one scalar input."""
    return graphs_of(each for each in _plainer_sequences(program) if each != program)


def _plainer_sequences(program: Program) -> Iterator[Program]:
    plan, sources = program.plan, program.sources
    yield program._replace(plan=plan[: own_steps(program)])
    for index in reversed(range(len(plan) if len(plan) > 1 else 0)):
        yield program._replace(plan=(*plan[:index], *plan[index + 1 :]))
    for index, step in enumerate(plan):
        for key in sorted(step.kwargs.keys() - _TRAINING):
            plainer = step._replace(kwargs=_without(step.kwargs, key))
            yield program._replace(plan=(*plan[:index], plainer, *plan[index + 1 :]))
    for index, source in enumerate(sources):
        lists = source.changes.kwargs if source.changes else {}
        for rest in (_without(lists, key) for key in lists):
            fixed = source._replace(changes=Call("changes", (), rest) if rest else None)
            yield program._replace(sources=(*sources[:index], fixed, *sources[index + 1 :]))
        if source.layout == SCALAR and source.recipe.name == "full" and not (lists or program.code):
            yield _with_constant(program, index)


def _without(keywords: dict[str, Argument], key: str) -> dict[str, Argument]:
    return {name: value for name, value in keywords.items() if name != key}


def _with_constant(program: Program, index: int) -> Program:
    """With a scalar input's value in each argument that read it."""
    source = program.sources[index]
    kind = {"bool": bool, "int64": int, "float64": float}[source.type.dtype]
    [value] = source.recipe.args or [source.recipe.kwargs["value"]]

    def inlined(leaf: Argument) -> Argument:
        if not isinstance(leaf, Ref):
            return leaf
        return kind(value) if leaf.index == index else Ref(leaf.index - (leaf.index > index))

    return program._replace(
        sources=(*program.sources[:index], *program.sources[index + 1 :]),
        nodes=tuple(with_leaves(node, inlined) for node in program.nodes),
        returns=tuple(each - (each > index) for each in program.returns if each != index),
    )
