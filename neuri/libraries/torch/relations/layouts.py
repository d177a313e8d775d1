"""How a tensor is stored must not change what is computed from it."""

from collections.abc import Sequence

from neuri.graph.program import Program
from neuri.libraries.torch.relations.base import TorchRelation
from neuri.libraries.torch.stages.base import Features
from neuri.libraries.torch.stages.reproducer import REWRITES
from neuri.stages.relation import Way


class Contiguous(TorchRelation):
    name = "contiguous"
    helpers = (REWRITES,)

    def suits(self, features: Features) -> bool:
        reads_layout = features.sees_strides or features.writes
        return features.is_ordinary and features.strided and not reads_layout

    def ways(self, program: Program | None) -> Sequence[Way]:
        return Way("strided inputs"), Way("contiguous inputs", convert="contiguous")


RELATIONS = (Contiguous(),)
