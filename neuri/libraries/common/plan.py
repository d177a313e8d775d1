"""The calls that an executor makes of a graph's model, and that its reproducer must make too."""

from typing import Any, NamedTuple

from neuri.graph.program import Program
from neuri.graph.value_steps import own_steps
from neuri.libraries.common import recipes
from neuri.stages.stage import Claim

# The second call meets what the first one cached, and is the first that TorchScript optimises.
LEAST_CALLS = 2
# A model file may keep state. Its second call recompiles for what changed, and later ones reuse
# that code. One that recompiles on every call stays under Dynamo's limit of eight.
FILE_CALLS = 6


class PlannedCall(NamedTuple):
    step: int  # Of the graph's plan.
    backward: bool
    rate: float | None  # Of the gradient-descent update that follows.
    continues: bool  # It follows an update in the same step.


class LoadedCall(NamedTuple):
    """One call of a loaded case."""

    inputs: Any  # The library's `LoadedCase` says in what form.
    backward: bool
    rate: float | None = None
    # For PyTorch: Python statements to run first, and expressions for contexts to hold around it.
    preparation: str = ""
    contexts: tuple[str, ...] = ()
    reuses_code: bool = False  # It is of a value step, which is not worth another compile.


def calls(program: Program) -> list[PlannedCall]:
    planned: list[PlannedCall] = []
    own = own_steps(program)
    for index, step in enumerate(program.plan):
        updates, rate = recipes.training(step) if step.name == "train" else (1, None)
        planned += (PlannedCall(index, step.name != "forward", rate, n > 0) for n in range(updates))
        if 1 < own == index + 1:
            planned.append(planned[0])  # It meets the code that was recompiled for the later steps.
    return planned if len(planned) >= LEAST_CALLS else planned * LEAST_CALLS


def calls_to_show(program: Program, claim: Claim) -> list[PlannedCall]:
    """A reproducer stops after the call that goes wrong."""
    if claim.place:
        return calls(program)[: claim.place.call + 1]
    if claim.pipeline is None and len(program.plan) == 1 and program.plan[0].name != "train":
        return calls(program)[:1]
    return calls(program)
