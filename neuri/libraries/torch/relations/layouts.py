"""How a tensor is stored must not change what is computed from it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from neuri.graph.program import SCALAR, Program, Source
from neuri.libraries.common import dtypes
from neuri.libraries.torch.relations.base import WAYS, TorchRelation
from neuri.libraries.torch.short import script as short
from neuri.libraries.torch.stages.base import Features
from neuri.libraries.torch.stages.reproducer import REWRITES
from neuri.stages.observation import Observation, Place, Role
from neuri.stages.relation import Cleared, Sides, Way
from neuri.stages.stage import Claim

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

    def converted(self, way: Way, name: str, source: Source) -> str:
        """A gradient flows back through these, so the input itself still gets it."""
        dtype, rank = source.type.dtype, len(source.type.shape)
        if source.layout == SCALAR:
            return name
        match way.convert:
            case "contiguous":
                return f"{name}.contiguous()"
            case "rearranged" if rank in (4, 5):
                return f"{name}.movedim(1, -1).contiguous().movedim(-1, 1)"
            case "rearranged" if rank > 1:
                return f"{name}.mT.contiguous().mT"
            case "rearranged" if rank:
                return f"{name}.repeat_interleave(2)[::2]"
            case "lazily_flipped" if dtypes.differentiable(dtype):
                is_complex = "complex" in dtype
                return (
                    f"{name}.conj_physical().conj()" if is_complex else f"torch._neg_view(-{name})"
                )
            case "dense":
                return _dense(name, source)
        return name

    def runs(self, program: Program, claim: Claim, inputs: dict[str, Source]) -> short.Runs | None:
        # A write would reach the converted copy, and not the input.
        is_about_an_input = claim.place and claim.place.role is Role.INPUT
        return None if is_about_an_input or claim.other else super().runs(program, claim, inputs)


def _dense(name: str, source: Source) -> str:
    if source.layout in _QUANTISED:
        return f"{name}.dequantize()"
    methods = {"conjugated": ".resolve_conj()", "negated": ".resolve_neg()", None: "", SCALAR: ""}
    return name + methods.get(source.layout, ".to_dense()")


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

    def runs(self, program: Program, claim: Claim, inputs: dict[str, Source]) -> short.Runs | None:
        if _has(program, self.layouts):
            dense, stored = [_dense(name, x) for name, x in inputs.items()], [*inputs]
        else:
            dense, stored = (
                [
                    re.sub(r"\bx\b", name, form) if _is_float_input(x) else name
                    for name, x in inputs.items()
                ]
                for form in (self.values.removesuffix(".clone()"), self.stored)
            )
        calls = (f"Model()({', '.join(each)})" for each in (dense, stored))
        reference, tested = (short.Side(each, read="{}.to_dense()") for each in calls)
        return short.Runs(reference, tested)


def _is_float_input(source: Source) -> bool:
    is_tensor = source.role == "input" and source.layout != SCALAR
    return is_tensor and dtypes.differentiable(source.type.dtype)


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
        yield from _masked_out(sides, place)


def _masked_out(sides: Sides, place: Place) -> Cleared:
    """`torch.masked` lets each layout choose the results that a mask leaves out.

    This is no rule of the audit, since a compiler traces the dense formula and must agree with it.
    """
    import numpy as np

    program = sides.load(sides.ways[1]).program
    if program and not program.code and not any(".masked." in x.api for x in program.nodes):
        return
    dense = sides.expected.values[place].data
    for fill in ("0", "1", "torch.nan"):
        run = sides.run(sides.ways[0]._replace(context=f"masked_out_as({fill})"))
        other = run.values.get(place) if isinstance(run, Observation) else None
        if other and other.data.shape == dense.shape:
            same = (other.data == dense) | (np.isnan(other.data) & np.isnan(dense))
            yield "masked out", ~same


class Quantised(Layout):
    def suits(self, features: Features) -> bool:
        # A later operator would magnify the step of an earlier one's result.
        if features.operators != 1 or not super().suits(features):
            return False
        # A cast may leave a tensor quantised, and dequantising that always gives float32.
        return not features.only_casts

    def runs(self, program: Program, claim: Claim, inputs: dict[str, Source]) -> short.Runs | None:
        runs = super().runs(program, claim, inputs)
        assert runs and runs.reference
        read = "dense({})" if claim.kind == "wrong-dtype" else "{}"
        ending = [
            "step, zero = actual.q_scale(), actual.q_zero_point()",
            "expected = torch.quantize_per_tensor(expected, step, zero, actual.dtype)",
            "actual, expected = actual.dequantize(), expected.dequantize()",
        ]
        sides = (each._replace(read=read) for each in (runs.reference, runs.tested))
        return short.Runs(next(sides), next(sides), ", rtol=0, atol=1.5 * step", ending)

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
