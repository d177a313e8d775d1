"""An op must give what its definition in other ops gives."""

from collections.abc import Sequence

from neuri.graph.program import Program
from neuri.libraries.common.carried import defined_names
from neuri.libraries.tf.adapter.operators import op_name
from neuri.libraries.tf.relations.base import WAYS, XLA, Features, TensorFlowRelation
from neuri.stages.relation import Way


class Spelling(TensorFlowRelation):
    name = "spelling"
    helpers = (f"{WAYS}.spellings",)
    imports = ("import inspect", "from unittest import mock")
    takes_public_calls = False

    def suits(self, features: Features) -> bool:
        return features.is_function and features.has_spelling

    def ways(self, program: Program | None) -> Sequence[Way]:
        assert program is not None
        spelt = defined_names(*self.helpers) & {op_name(node.api) for node in program.nodes}
        table = ", ".join(f"{name}={name}" for name in sorted(spelt))
        return Way("its definition in other ops", f"respelt({{}}, {table})"), Way("the op"), XLA


RELATIONS = (Spelling(),)
