"""An operator against PyTorch's own definitions of it, which compilers and exporters rely on."""

from collections.abc import Sequence
from functools import cache

from neuri.graph.program import Program
from neuri.libraries.torch.relations.base import SUBSTITUTES, WAYS, TorchRelation
from neuri.libraries.torch.stages.base import Features
from neuri.libraries.torch.stages.reproducer import REWRITES
from neuri.stages.observation import Observation, Place
from neuri.stages.relation import Cleared, Relation, Sides, Way

_HELPERS = (REWRITES, SUBSTITUTES, f"{WAYS}.definitions")


class _Definition(TorchRelation):
    helpers = _HELPERS
    imports = ("import functools",)
    one_call = True
    trusts_float64 = False
    mode: str  # Its class in `ways/definitions.py`.
    thirds: tuple[Way, ...] = ()

    def ways(self, program: Program | None) -> Sequence[Way]:
        tested = Way(f"the {self.name}", context=f"{self.mode}()")
        return Way("the kernel"), tested, *self.thirds

    def excuses(self, sides: Sides, place: Place) -> Cleared:
        """A definition need not be as accurate as the kernel, so it is asked again in float64."""
        import numpy as np

        run = sides.run(Way("float64", context=f"{self.mode}InFloat64()"))
        if isinstance(run, Observation) and place in run.values:
            kernel, narrow, wide = (
                each.values[place].data.astype(np.complex128)
                for each in (sides.expected, sides.actual, run)
            )
            if wide.shape == kernel.shape:
                with np.errstate(all="ignore"):
                    is_nearer = ~(abs(wide - kernel) * 4 >= abs(narrow - kernel))
                    same = (wide == kernel) | (np.isnan(wide) & np.isnan(kernel))
                yield "low precision", same | (is_nearer & np.isfinite(wide - kernel))


class Decomposition(_Definition):
    name = "decomposition"
    mode = "Decomposed"
    thirds = (Way("NumPy", context="ByNumPy()"),)

    def suits(self, features: Features) -> bool:
        from neuri.libraries.torch.inductor import compat

        if not (compat.DEFINITIONS.available and features.has_own_results):
            return False
        table = compat.find(compat.DEFINITION_TABLE)
        return any(each in table for each in features.kernels)


@cache
def _referenced_names() -> frozenset[str]:
    from neuri.libraries.torch.relations.ways.definitions import registered_references

    return frozenset(each.__name__ for each in registered_references())


class Reference(_Definition):
    name = "reference"
    mode = "References"
    outputs_only = True  # The primitives that references call have no derivatives.

    def suits(self, features: Features) -> bool:
        from neuri.libraries.torch.inductor import compat

        if not (compat.DEFINITIONS.available and features.has_own_results):
            return False
        # A function with a kernel of its own name has that reference as its decomposition.
        own = {each.overloadpacket.__name__.removeprefix("special_") for each in features.kernels}
        return bool(own) and not _referenced_names().isdisjoint(features.names - own)


class Meta(TorchRelation):
    """Strides are left out: PyTorch's tests hold a meta kernel to them only on CUDA."""

    name = "meta"
    helpers = _HELPERS
    outputs_only = True
    trusts_float64 = False

    def suits(self, features: Features) -> bool:
        from neuri.libraries.torch.inductor import compat

        return compat.DEFINITIONS.available and features.has_own_results and bool(features.kernels)

    def ways(self, program: Program | None) -> Sequence[Way]:
        return Way("the kernel"), Way("the meta kernel", context="AsMetaKernels()")


RELATIONS: tuple[Relation, ...] = (Decomposition(), Reference(), Meta())
