"""Many examples at once must give what each gives alone."""

from collections.abc import Sequence

from neuri.graph.program import Program
from neuri.libraries.tf.relations.base import WAYS, Features, TensorFlowRelation
from neuri.stages.relation import Way

_MOST_ALONE = 3


class Vectorized(TensorFlowRelation):
    name = "vectorized-map"
    helpers = (f"{WAYS}.batching",)

    def suits(self, features: Features) -> bool:
        return features.is_function and features.vectorizes

    def ways(self, program: Program | None) -> Sequence[Way]:
        # An op's converter has a path for each set of operands that are batched.
        count = len(program.sources) if program and len(program.nodes) == 1 else 0
        arguments = f"{{}}, alone={min(count, _MOST_ALONE) if count > 1 else 0}"
        return (
            Way("a loop", f"looped({arguments})"),
            Way("tf.vectorized_map", f"vectorized({arguments})"),
        )


class Size(TensorFlowRelation):
    """Blocks, tails and vector instructions meet the path that small tensors take."""

    name = "size"
    helpers = (f"{WAYS}.batching",)

    def suits(self, features: Features) -> bool:
        return features.is_function and features.is_row_wise

    def ways(self, program: Program | None) -> Sequence[Way]:
        return Way("its slices", "by_slices({})"), Way("a large tensor", "enlarged({})")


RELATIONS = (Size(), Vectorized())
