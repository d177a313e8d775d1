"""What the executor does with a graph, and its reproducer must do alike."""

from typing import NamedTuple

from neuri.graph.program import Program
from neuri.libraries.common import recipes

LEAST_CALLS = 2  # The second call meets what the first one cached.


class PlannedCall(NamedTuple):
    step: int  # Of the graph's plan.
    backward: bool
    rate: float | None
    continues: bool  # From the update after the last call, and not from fresh inputs.


def calls(program: Program) -> list[PlannedCall]:
    planned: list[PlannedCall] = []
    for index, step in enumerate(program.plan):
        updates, rate = recipes.training(step) if step.name == "train" else (1, None)
        planned += (PlannedCall(index, step.name != "forward", rate, n > 0) for n in range(updates))
    return planned if len(planned) >= LEAST_CALLS else planned * LEAST_CALLS
