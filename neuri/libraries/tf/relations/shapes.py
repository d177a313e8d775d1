"""An op's shape function must agree with its kernel.

Inside `tf.function`, `x.shape` and `tf.shape(x)` are what the shape function says.
"""

from collections.abc import Sequence

from neuri.graph.program import Program
from neuri.libraries.tf.relations.base import WAYS, TensorFlowRelation
from neuri.libraries.tf.short.script import ShortScript
from neuri.stages.relation import Way


class ShapeInference(TensorFlowRelation):
    name = "shape-inference"
    helpers = (f"{WAYS}.shapes",)

    def ways(self, program: Program | None) -> Sequence[Way]:
        return Way("the kernel"), Way("shape inference", "in_inferred_shapes({})")

    def short_statements(self, script: ShortScript) -> list[str]:
        call = f"model({script.arguments}){script.index}"
        return [
            f"computed = {call}.shape",
            f"inferred = tf.function(lambda: {call}).get_concrete_function().output_shapes",
            "assert inferred.is_compatible_with(computed), (inferred, computed)",
        ]


RELATIONS = (ShapeInference(),)
