"""Value steps: steps at the end of a plan that only give the inputs other values.

A compile costs as much as a thousand calls, so a campaign adds them to each graph that it compiles.
"""

import math
from collections.abc import Callable, Sequence

from neuri.graph import Graph
from neuri.graph.program import Call, Program
from neuri.graph.uses import tensor_types

VALUE_KEYWORDS = frozenset({"seed", "values"})
_MOST_ELEMENTS = 1 << 15  # In all its tensors. With more, a call is no longer cheap.
_MOST_STEPS = 100  # The format's limit.


def own_steps(program: Program) -> int:
    """How many steps come before the value steps. The first step is never one."""
    count = len(program.plan)
    while count > 1 and _only_gives_values(program.plan[count - 1]):
        count -= 1
    return count


def _only_gives_values(step: Call) -> bool:
    return step.name != "train" and bool(step.kwargs) and step.kwargs.keys() <= VALUE_KEYWORDS


def with_value_steps(graph: Graph, families: Sequence[str], runs: Callable[[Graph], bool]) -> Graph:
    """With a step for each family of values, but for those with which the graph no longer runs."""
    program = graph.program()
    if not families or own_steps(program) < len(program.plan):
        return graph
    if "while " in program.code:  # With an infinity, such a loop may never end.
        return graph
    elements = sum(math.prod(each.shape) for each in tensor_types(program) if each)
    if elements > _MOST_ELEMENTS or len(program.plan) + len(families) > _MOST_STEPS:
        return graph
    name = "forward" if program.plan[0].name == "forward" else "backward"

    def extended(steps: Sequence[Call]) -> Graph:
        return Graph(program._replace(plan=(*program.plan, *steps)))

    steps = [Call(name, (), {"values": each, "seed": n}) for n, each in enumerate(families, 1)]
    if runs(whole := extended(steps)):
        return whole
    return extended([step for step in steps if runs(extended([step]))])


def without_value_steps(graph: Graph) -> Graph:
    if graph.runs_once:
        return graph
    program = graph.program()
    plan = program.plan[: own_steps(program)]
    return graph if plan == program.plan else Graph(program._replace(plan=plan))
