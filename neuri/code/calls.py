"""Plans the calls of a generated program, so that something differs from one to the next."""

import ast
import re
from random import Random
from typing import Any

from neuri.code.module import keeps_state
from neuri.code.templates import Dialect
from neuri.graph.program import SCALAR, Call, Program, Source

CHANGE = "change"  # With a number, the name of a function that changes the model between calls.
SCALAR_VALUES = {
    "int64": (-3, -2, -1, 0, 1, 2, 3, 5),
    "float64": (-2.5, -1.0, -0.5, 0.0, 0.5, 1.0, 1.5, 2.5),
    "bool": (False, True),
}
# Each step may cost a compile, and a plan's first step is repeated at its end.
_MOST_STEPS, _MOST_BACKWARD_STEPS = 4, 2
_CIRCUMSTANCE_SHARE = 0.03
# Recompiles are most of the cost of a program, and mostly trace the same constructs again.
_CHANGING_SHARE = 0.35


def has_gradients(program: Program) -> bool:
    return program.plan[0].name != "forward"


def planned(program: Program, dialect: Dialect, random: Random) -> Program:
    """With new steps, and with the other values that they give to its scalar inputs."""
    sources = tuple(_with_changes(each, random) for each in program.sources)
    names = (getattr(each, "name", "") for each in ast.parse(program.code).body)
    options: list[dict[str, Any]] = [
        {"before": name} for name in names if re.fullmatch(rf"{CHANGE}\d+", name)
    ]
    if any(each.changes for each in sources):
        # The second value makes a compiler treat it as a symbol, and the third tests that.
        options += [{"change": 1}, {"change": 2}][: random.choice((1, 2, 2))]
    for word, option in dialect.circumstances:
        if random.random() < (_CHANGING_SHARE if word in program.code else _CIRCUMSTANCE_SHARE):
            options.append(option)
    if not options and keeps_state(program.code) and random.random() < 0.5:
        options.append({})
    random.shuffle(options)
    name = "backward" if has_gradients(program) else "forward"
    steps = [Call(name), *(Call(name, (), each) for each in options)]
    most = _MOST_STEPS if name == "forward" else _MOST_BACKWARD_STEPS
    return program._replace(sources=sources, plan=tuple(steps[:most]))


def _with_changes(source: Source, random: Random) -> Source:
    if source.layout != SCALAR or random.random() > _CHANGING_SHARE:
        return source._replace(changes=None)
    values = random.choices(SCALAR_VALUES[source.type.dtype], k=2)
    return source._replace(changes=Call("changes", (), {"value": values}))
