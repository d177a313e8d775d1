"""Which of a graph's sources are arguments of its model. The others are constants inside it.

Weights are constants, so that converters fold and fuse them, unless the plan needs their gradients.
"""

from typing import NamedTuple

from neuri.graph.program import Call, Program
from neuri.libraries.common.recipes import wants_grad


class Parameters(NamedTuple):
    sources: list[int]  # The number of the source that each argument is.
    watched: list[int]  # The places, among the arguments, of those that get gradients.
    weights: list[int]  # The places of those that training updates.


def parameters_of(program: Program) -> Parameters:
    differentiates = any(step.name != "forward" for step in program.plan)
    found = Parameters([], [], [])
    for index, source in enumerate(program.sources):
        watched = differentiates and wants_grad(source)
        if watched:
            found.watched.append(len(found.sources))
            if source.role != "input":
                found.weights.append(len(found.sources))
        if watched or source.role == "input":
            found.sources.append(index)
    return found


def as_function(program: Program) -> Program:
    """The program with one forward call, and with every source as an argument of its model."""
    sources = tuple(each._replace(role="input") for each in program.sources)
    return program._replace(sources=sources, plan=(Call("forward"),))
