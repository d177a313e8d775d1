"""What the executor does with a graph, and its reproducer must do alike."""

from typing import Any, NamedTuple

from neuri.graph.program import Program
from neuri.libraries.common import recipes
from neuri.libraries.common.emit import inputs_function
from neuri.libraries.torch.stages import added

# The second call meets what the first one cached, and is the first that TorchScript optimises.
LEAST_CALLS = 2
# What `torch.compile` calls each stage.
BACKENDS = {
    "dynamo": "eager",
    "aot_eager": "aot_eager",
    "decompositions": "aot_eager_decomp_partition",
    "inductor": "inductor",
}
DECOMPOSING = "decomposing"  # Eager mode, with Inductor's decompositions.
_BEFORE_AUTOGRAD = """
    normalization_pass remove_split_with_size_one_pass merge_getitem_cat_pass merge_splits_pass
    mutate_cat_pass split_cat_pass unbind_stack_pass split_cat_to_slices_pass
    unbind_cat_to_view_pass split_stack_to_cats_pass unbind_stack_to_slices_pass
    move_reshape_out_of_split_stack_pass einsum_to_pointwise_pass
"""
_AFTER_AUTOGRAD = """
    normalization_aten_pass unbind_stack_aten_pass split_cat_aten_pass select_cat_aten_pass
    move_view_after_cat_aten_pass
"""
# The variants of `torch.inductor` that are entries of `torch._inductor.config`.
SETTINGS: dict[str, dict[str, Any]] = {
    "freezing": {"freezing": True},
    "split-cat": {
        "pre_grad_fusion_options": {name: {} for name in _BEFORE_AUTOGRAD.split()},
        "post_grad_fusion_options": {name: {} for name in _AFTER_AUTOGRAD.split()},
    },
    # The loops that large tensors get on a machine with several cores.
    "parallel": {"cpp.threads": 2, "cpp.min_chunk_size": 1},
    "planned": {"memory_planning": True},
    # Only a frozen weight gets the C++ templates for matrix products.
    "max-autotune": {"max_autotune": True, "freezing": True},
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
        call = PlannedCall(inputs_function(program, index), step.name != "forward", rate)
        planned += [call] * updates
    return planned if len(planned) >= LEAST_CALLS else planned * LEAST_CALLS
