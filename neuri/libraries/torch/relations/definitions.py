"""An operator against PyTorch's own definitions of it, which compilers and exporters rely on."""

from collections.abc import Sequence
from functools import cache

from neuri.graph.program import Program
from neuri.graph.uses import tensor_types
from neuri.libraries.torch.adapter import custom
from neuri.libraries.torch.relations.base import SUBSTITUTES, WAYS, TorchRelation
from neuri.libraries.torch.relations.one_call import comparison, one_call
from neuri.libraries.torch.stages.base import Features
from neuri.libraries.torch.stages.reproducer import REWRITES
from neuri.stages.observation import Observation, Place
from neuri.stages.relation import Cleared, Sides, Way

_HELPERS = (REWRITES, SUBSTITUTES, f"{WAYS}.definitions")
_ON_FAKE_TENSORS = """\
expected = [(y.shape, y.dtype) for y in tensors(Model()(*example_inputs()))]
with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True):
    actual = [(y.shape, y.dtype) for y in tensors(Model()(*example_inputs()))]
assert actual == expected, f"the kernel gives {expected}, and the meta kernel {actual}\""""


def _has_definitions(features: Features) -> bool:
    from neuri.libraries.torch.inductor import compat

    if features.calls_inner_operators or not compat.DEFINITIONS.available:
        return False
    return features.has_own_results and bool(features.kernels)


def _calls_custom(features: Features) -> bool:
    if program := features.case.nodes:
        return any(node.api in custom.operators() for node in program.nodes)
    return any(each.namespace != "aten" for each in features.kernels)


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

        if not _has_definitions(features):
            return False
        return any(each in compat.find(compat.DEFINITION_TABLE) for each in features.kernels)

    def checker(self, program: Program) -> tuple[Program, Sequence[str]] | None:
        # `Decompositions` has none of the care that `Decomposed` takes of conjugates and buffers.
        if not (call := one_call(program)) or any(
            "complex" in kind.dtype for kind in tensor_types(call) if kind
        ):
            return None
        return call, [
            "expected = Model()(*example_inputs())",
            "with Decompositions():\n    actual = Model()(*example_inputs())",
            *comparison(),
        ]


@cache
def _referenced_names() -> frozenset[str]:
    from neuri.libraries.torch.relations.ways.definitions import registered_references

    return frozenset(each.__name__ for each in registered_references())


class Reference(_Definition):
    name = "reference"
    mode = "References"
    outputs_only = True  # The primitives that references call have no derivatives.

    def suits(self, features: Features) -> bool:
        if not _has_definitions(features):
            return False
        # A function with a kernel of its own name has that reference as its decomposition.
        own = {each.overloadpacket.__name__.removeprefix("special_") for each in features.kernels}
        return not _referenced_names().isdisjoint(features.names - own)


class Meta(TorchRelation):
    name = "meta"
    helpers = _HELPERS
    outputs_only = True
    trusts_float64 = False

    def suits(self, features: Features) -> bool:
        return _has_definitions(features) and not _calls_custom(features)

    def checker(self, program: Program) -> tuple[Program, Sequence[str]] | None:
        return (call := one_call(program)) and (call, [_ON_FAKE_TENSORS])

    def ways(self, program: Program | None) -> Sequence[Way]:
        return Way("the kernel"), Way("the meta kernel", context="AsMetaKernels()")


class MetaStrides(Meta):
    """For row-major operands only. With others, PyTorch's tests check strides only on CUDA."""

    name = "meta-strides"

    def suits(self, features: Features) -> bool:
        return super().suits(features) and not features.strided

    def subject(self, place: Place) -> str:
        return f"the list of strides of {place}"

    def checker(self, program: Program) -> tuple[Program, Sequence[str]] | None:
        statements = _ON_FAKE_TENSORS.replace("(y.shape, y.dtype)", "strides_that_matter(y)")
        return (call := one_call(program)) and (call, [statements])

    def ways(self, program: Program | None) -> Sequence[Way]:
        wrap = "strides_of({})"
        return Way("the kernel", wrap), Way("the meta kernel", wrap, "InMetaStrides()")


class Registrations(TorchRelation):
    """A custom operator's fake kernel, and the writes and aliases that its schema declares."""

    name = "opcheck"
    helpers = (f"{WAYS}.registrations",)
    outputs_only = must_run = True

    def suits(self, features: Features) -> bool:
        return _calls_custom(features) and not features.modes and features.is_plain

    def ways(self, program: Program | None) -> Sequence[Way]:
        return Way("the plain call"), Way("opcheck", context="Opcheck()")


RELATIONS: tuple[TorchRelation, ...] = (
    Decomposition(),
    Reference(),
    Meta(),
    MetaStrides(),
    Registrations(),
)
