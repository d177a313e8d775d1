"""The forms in which one operator can be called must agree."""

from collections.abc import Sequence

from neuri.graph.program import Program
from neuri.libraries.torch.relations.base import TorchRelation
from neuri.libraries.torch.stages.base import Features
from neuri.libraries.torch.stages.reproducer import REWRITES
from neuri.stages.relation import Way


class OutOfPlace(TorchRelation):
    name = "out-of-place"
    helpers = (REWRITES,)

    def suits(self, features: Features) -> bool:
        if not (features.is_ordinary and features.writes) or features.sees_strides:
            return False
        # Autograd does not see a write by `out=`, but does see the `copy_` that replaces it.
        # And some of torch's wrappers drop their `out=` before a function mode sees the call.
        return "out=" not in features.names or (
            not features.case.backward and "out=" in features.surveyed
        )

    def ways(self, program: Program | None) -> Sequence[Way]:
        return Way("the in-place form"), Way("the out-of-place form", context="OutOfPlace()")


RELATIONS = (OutOfPlace(),)
