"""What the harness does with a graph, and its reproducer must do alike."""

from typing import NamedTuple

from neuri.program import Program
from neuri.targets.common import recipes
from neuri.targets.torch import added, emit

# The second call meets what the first one cached, and is the first that TorchScript optimises.
LEAST_CALLS = 2
# What `torch.compile` calls each stage.
BACKENDS = {
    "dynamo": "eager",
    "aot_eager": "aot_eager",
    "decompositions": "aot_eager_decomp_partition",
    "inductor": "inductor",
}
# The variants of `torch.onnx` that ask for a version of ONNX's operators. This one has attention.
OPSETS = {"opset-23": 23}


class PlannedCall(NamedTuple):
    inputs: str  # The emitted function that makes them.
    backward: bool
    rate: float | None


def is_compiled(stage: str) -> bool:
    """Whether `torch.compile` runs the stage."""
    return stage in BACKENDS or stage in added.names()


def needs_whole_graph(program: Program | None) -> bool:
    """Otherwise Dynamo leaves a data-dependent shape to Python."""
    return bool(program and program.modes)


def calls(program: Program) -> list[PlannedCall]:
    planned = []
    for index, step in enumerate(program.plan):
        updates, rate = recipes.training(step) if step.name == "train" else (1, None)
        call = PlannedCall(emit.inputs_function(program, index), step.name != "forward", rate)
        planned += [call] * updates
    return planned if len(planned) >= LEAST_CALLS else planned * LEAST_CALLS
