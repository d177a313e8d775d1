"""One operator has several kernels, which must agree."""

from collections.abc import Sequence

from neuri.graph.program import Program
from neuri.libraries.torch.relations.base import TorchRelation
from neuri.stages.relation import Way


class Scalar(TorchRelation):
    """PyTorch picks its kernels when it is imported, so the stage runs this in a peer."""

    name = "scalar"

    def ways(self, program: Program | None) -> Sequence[Way]:
        return Way("vector kernels"), Way("scalar kernels")


RELATIONS = (Scalar(),)
