"""How a tensor is stored must not change what is computed from it."""

from collections.abc import Sequence
from dataclasses import dataclass

from neuri.graph.program import Program
from neuri.libraries.torch.relations.base import WAYS, TorchRelation
from neuri.libraries.torch.stages.base import Features
from neuri.libraries.torch.stages.reproducer import REWRITES
from neuri.stages.observation import Observation, Place
from neuri.stages.relation import Cleared, Sides, Way

_HELPERS = ("neuri.libraries.torch.adapter.helpers", f"{WAYS}.layouts", REWRITES)
_DIFFERENTIATING = {"jvp", "forward_ad", "vjp", "gradients", "optimizer"}
_DENSE = "dense inputs"
# A third way for the other layouts: dense kernels often take another path for such inputs.
_REARRANGED = "dense inputs with other strides"


def _has(program: Program | None, layouts: Sequence[str]) -> bool:
    return program is not None and any(each.layout in layouts for each in program.sources)


class _Strides(TorchRelation):
    helpers = _HELPERS

    def suits(self, features: Features) -> bool:
        return features.is_ordinary and not features.sees_strides


class Contiguous(_Strides):
    name = "contiguous"

    def suits(self, features: Features) -> bool:
        # A write to a broadcast input reaches several elements, and to its copy only one.
        return super().suits(features) and features.strided and not features.writes

    def ways(self, program: Program | None) -> Sequence[Way]:
        return (
            Way("strided inputs"),
            Way("contiguous inputs", convert="contiguous"),
            Way("yet other strides", convert="rearranged"),
        )


class ChannelsLast(_Strides):
    name = "channels-last"

    def suits(self, features: Features) -> bool:
        if features.may_write_through_view:
            return False  # A reshape is a view of one input, and a copy of the other.
        return super().suits(features) and features.has_free_axes and not features.strided

    def ways(self, program: Program | None) -> Sequence[Way]:
        return Way("contiguous inputs"), Way(
            "channels-last or strided inputs", convert="rearranged"
        )


class LazyBits(_Strides):
    name = "conjugated"
    layouts = ("conjugated", "negated")

    def suits(self, features: Features) -> bool:
        if features.sees_strides or features.calls(r"^is_(conj|neg)$"):
            return False
        converts = features.is_ordinary and features.has_inexact_inputs and not features.strided
        return converts or _has(features.case.program, self.layouts)

    def ways(self, program: Program | None) -> Sequence[Way]:
        name = "lazily conjugated or negated inputs"
        if _has(program, self.layouts):
            return Way("plain inputs", convert="dense"), Way(name)
        return Way("plain inputs"), Way(name, convert="lazily_flipped")


@dataclass
class Layout(TorchRelation):
    """A layout against dense tensors. A graph may have it already, in some of its sources.

    Gradients are left out, since a sparse tensor's covers only the elements that it stores.
    """

    name: str
    layouts: tuple[str, ...]
    stored: str  # The dense tensor `x` in this layout.
    values: str = "x.clone()"  # The values that this holds.

    helpers = _HELPERS
    outputs_only = True

    def suits(self, features: Features) -> bool:
        if features.sees_strides or features.calls(r"^is_(sparse|mkldnn|quantized)|_dim$"):
            return False
        if features.modes & _DIFFERENTIATING:
            return False
        if features.may_write_through_view:
            return False  # What is a view of a dense tensor may be a copy of another.
        converts = features.is_ordinary and features.is_plain and features.has_inexact_inputs
        return converts or _has(features.case.program, self.layouts)

    def ways(self, program: Program | None) -> Sequence[Way]:
        name = f"{self.name} inputs"
        if _has(program, self.layouts):
            return (
                Way(_DENSE, convert="dense", wrap=_on_floats("x")),
                Way(name, wrap=_on_floats("x")),
                Way(_REARRANGED, convert="dense", wrap=_on_floats("rearranged(x)")),
            )
        return (
            Way(_DENSE, wrap=_on_floats(self.values)),
            Way(name, wrap=_on_floats(self.stored)),
            Way(_REARRANGED, wrap=_on_floats(f"rearranged({self.values})")),
        )


def _on_floats(conversion: str) -> str:
    return f"on_floats({{}}, lambda x: {conversion})"


class Sparse(Layout):
    def excuses(self, sides: Sides, place: Place) -> Cleared:
        """A sparse kernel never visits a zero that is left out, so 0 * inf and 0 / 0 stay 0."""
        import numpy as np

        dense, sparse = (each.values[place].data for each in (sides.expected, sides.actual))
        is_nan = np.isnan(dense.real) & ((dense.imag == 0) | np.isnan(dense.imag))
        yield "a zero that is not stored", is_nan & np.isfinite(sparse)
        if _has(sides.load(sides.ways[1]).program, ["sparse_uncoalesced"]):
            # Each element is stored a second time as zero, which an infinity turns into NaN.
            yield "not finite either way", np.isinf(dense) & np.isnan(sparse)


class Quantised(Layout):
    def suits(self, features: Features) -> bool:
        # A later operator would magnify the step of an earlier one's result.
        return features.operators == 1 and super().suits(features)

    def excuses(self, sides: Sides, place: Place) -> Cleared:
        import numpy as np

        asked = sides.ways[1].wrap.replace("on_floats", "quantisation").removesuffix(")")
        runs = [sides.run(Way("", wrap=f"{asked}, {part})")) for part in range(3)]
        step, least, most = (run.values[place].data for run in runs if isinstance(run, Observation))
        nearest = np.clip(sides.expected.values[place].data, least, most)
        gap = np.abs(sides.actual.values[place].data.astype(float) - nearest)
        yield (
            "within a step of quantisation",
            (gap <= 1.001 * step) | (np.isnan(nearest) & (step > 0)),
        )


class Nested(TorchRelation):
    name = "nested"
    helpers = _HELPERS
    outputs_only = True

    def suits(self, features: Features) -> bool:
        return features.has_nested_inputs and not features.modes

    def ways(self, program: Program | None) -> Sequence[Way]:
        return Way("each part alone", "part_by_part({})"), Way("nested inputs", "of_nested({})")


_COO = ("sparse_coo", "sparse_hybrid", "sparse_uncoalesced")
_COMPRESSED = ("sparse_csr", "sparse_csc", "sparse_bsr", "sparse_bsc")
_QUANTISED = ("quint8", "qint8", "qint32", "per_channel")
RELATIONS = (
    Contiguous(),
    ChannelsLast(),
    LazyBits(),
    Sparse("sparse", _COO, "thinned(x).to_sparse()", "thinned(x)"),
    Sparse("compressed", _COMPRESSED, "thinned(x).to_sparse_csr()", "thinned(x)"),
    Layout("mkldnn", ("mkldnn",), "x.to_mkldnn()"),
    Quantised("quantised", _QUANTISED, "quantised(stepped(x), torch.quint8)", "stepped(x)"),
    Nested(),
)
