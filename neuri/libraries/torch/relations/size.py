"""A large tensor against its own slices: blocks, tails and parallel chunks meet the simple path."""

from collections.abc import Sequence

from neuri.graph.program import Program
from neuri.libraries.torch.relations.base import SUBSTITUTES, WAYS, TorchRelation
from neuri.libraries.torch.stages.base import Features
from neuri.stages.relation import Way


class Size(TorchRelation):
    name = "size"
    helpers = (SUBSTITUTES, f"{WAYS}.size")
    imports = ("import functools",)
    one_call = True
    trusts_float64 = False

    def suits(self, features: Features) -> bool:
        if features.calls_inner_operators or not features.has_own_results:
            return False
        return features.has_free_axes and bool(features.kernels)

    def ways(self, program: Program | None) -> Sequence[Way]:
        return (
            Way("the given size"),
            Way("the same rows at another size", context="Resized()"),
            Way("a third size", context="Resized(elements=0, slices=101)"),
        )


RELATIONS = (Size(),)
