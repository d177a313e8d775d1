"""Tells which side of a relation is wrong, by computing the result in yet another way."""

from collections.abc import Callable, Iterator

import numpy as np

from neuri.oracle.compare import Difference, distance, type_of
from neuri.oracle.verdict import Kind
from neuri.stages.observation import Observation, Run
from neuri.stages.relation import Sides

# A third result sides with one of two if it is this much nearer to it than to the other.
_NEARER = 0.1
FLOAT64 = "float64"


def opinion(
    difference: Difference, sides: Sides, precise: Callable[[], Run], trusts_float64: bool = True
) -> str:
    """A sentence for the report. The relation's further ways are asked first, and then float64."""
    first, second = (way.name for way in sides.ways[:2])
    asked = []
    for name, run in _thirds(sides, precise):
        if not isinstance(run, Observation) or difference.place not in run.values:
            continue
        side = nearer(difference, run, sides.expected, sides.actual)
        if side is sides.expected and name == FLOAT64 and not trusts_float64:
            return f"Which is wrong is open, though the result of {first} is the same in float64."
        if side is sides.expected:
            return f"The result of {second} is wrong: a third run, with {name}, gives the other."
        if side is sides.actual:
            return f"The result of {first} is wrong: a third run, with {name}, gives the other."
        asked.append(name)
    if asked:
        return f"Which is wrong is open: a third run, with {' or '.join(asked)}, gives neither."
    return "Which is wrong is open: no third way runs this model."


def _thirds(sides: Sides, precise: Callable[[], Run]) -> Iterator[tuple[str, Run]]:
    for way in sides.ways[2:]:
        yield way.name, sides.run(way)
    # Where the reference is in 64 bits already, that would only be the same run again.
    if is_narrow(sides.expected):
        yield FLOAT64, precise()


def is_narrow(run: Observation) -> bool:
    narrow = ("float8", "float16", "bfloat16", "float32", "complex32", "complex64")
    return any(value.dtype.startswith(narrow) for value in run.values.values())


def nearer(
    difference: Difference, third: object, first: Observation, second: Observation
) -> Observation | None:
    """The one of two runs that a third sides with, if that has the result at all."""
    if not isinstance(third, Observation) or difference.place not in third.values:
        return None
    ours, theirs = (_gap(difference, third, each) for each in (first, second))
    return first if ours < _NEARER * theirs else second if theirs < _NEARER * ours else None


def _gap(difference: Difference, third: Observation, side: Observation) -> float:
    """How far the side is from the third result, in the disputed elements."""
    ours, theirs = third.values[difference.place], side.values.get(difference.place)
    if theirs is None or ours.data.shape != theirs.data.shape:
        return np.inf
    if difference.kind is Kind.DTYPE:
        return float(type_of(ours) != type_of(theirs))
    if difference.elements is None:
        return 0.0
    return float(np.median(distance(ours.data, theirs.data)[difference.elements]))
