"""An op's shape function must agree with its kernel.

Inside `tf.function`, `x.shape` and `tf.shape(x)` are what the shape function says.
"""

from collections.abc import Sequence

from neuri.graph.program import Program
from neuri.libraries.tf.relations.base import WAYS, TensorFlowRelation
from neuri.stages.relation import Way


class ShapeInference(TensorFlowRelation):
    name = "shape-inference"
    helpers = (f"{WAYS}.shapes",)

    def ways(self, program: Program | None) -> Sequence[Way]:
        return Way("the kernel"), Way("shape inference", "in_inferred_shapes({})")


RELATIONS = (ShapeInference(),)
