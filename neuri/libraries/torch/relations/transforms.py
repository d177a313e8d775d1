"""A graph under `vmap` or a derivative, as it stands, against another way to the same result."""

from collections.abc import Sequence

from neuri.graph.program import Call, Program, Source
from neuri.libraries.torch.relations.base import WAYS, TorchRelation
from neuri.libraries.torch.relations.batching import resizes
from neuri.libraries.torch.relations.derivatives import DENSE, uses_out
from neuri.libraries.torch.short import script as short
from neuri.libraries.torch.stages.base import Features
from neuri.stages.observation import Place
from neuri.stages.relation import Cleared, Sides, Way
from neuri.stages.stage import Claim

_TANGENTS = (
    ("reverse mode", "reverse_tangents"),
    ("central differences", "differenced_tangents"),
)
# For each mode, the reference and any third way: a name, and a function of `ways/transforms.py`.
_OTHERS = {
    "vmap": (("a loop", "two_calls"),),
    "jvp": _TANGENTS,
    "forward_ad": _TANGENTS,
    "vjp": (("torch.autograd.grad", "autograd_vjp"),),
    "gradients": (("a plain backward pass", "plain_gradients"),),
}
# These change no result, so the reference may drop them with the mode that they enclose.
_NEUTRAL = ("dispatch_mode", "functionalize", "threads", "deterministic", "without_onednn")

# The reference cannot be widened under the first. The others detach their inputs.
_OPAQUE = {"autocast", "optimizer", "gradients"}


class Transform(TorchRelation):
    name = "transform"
    helpers = tuple(f"{WAYS}.{name}" for name in ("functions", "derivatives", "transforms"))
    outputs_only = True

    def suits(self, features: Features) -> bool:
        program = features.case.program
        if not program or not (modes := _from_first_transform(program)):
            return False
        name, inner = modes[0].name, {each.name for each in modes[1:]}
        if name not in _OTHERS or inner & _OPAQUE or uses_out(program) or resizes(program):
            return False
        if name != "vmap" and "inference_mode" in inner:
            return False
        if features.modes >= {"forward_ad", "functionalize"}:
            return False  # Every tangent is then lost, and each operator would be blamed.
        return all(each.layout in DENSE for each in program.sources) and not features.sees_strides

    def ways(self, program: Program | None) -> Sequence[Way]:
        assert program is not None
        mode, *inner = _from_first_transform(program)
        given = {} if mode.name == "vmap" else mode.kwargs
        options = "".join(f", {key}={value!r}" for key, value in given.items())
        reference, *thirds = (
            Way(name, f"{function}({{}}{options})", program=program._replace(modes=tuple(inner)))
            for name, function in _OTHERS[mode.name]
        )
        return reference, Way(mode.name), *thirds

    def runs(self, program: Program, claim: Claim, inputs: dict[str, Source]) -> short.Runs | None:
        if program.modes[0].name in _NEUTRAL:
            return None
        return short.Runs(short.Side(short.WITHOUT_MODE), short.Side())

    def excuses(self, sides: Sides, place: Place) -> Cleared:
        """Where there is no derivative, forward mode and reverse mode may each choose their own."""
        program = sides.load(sides.ways[1]).program
        mode = _from_first_transform(program)[0]
        if _OTHERS[mode.name] is not _TANGENTS or 2 * place.number < len(sides.actual.values):
            return
        import numpy as np
        import torch

        from neuri.libraries.torch.relations.examination import NEGLIGIBLE, Examiner
        from neuri.libraries.torch.relations.ways import derivatives, transforms

        case = sides.load(sides.ways[0])
        inputs = [derivatives.wide(x) for x in case.inputs()]
        function, point = transforms.without_mode(case.model(), inputs, **mode.kwargs)
        with torch.enable_grad():
            found = [
                Examiner(method, None).examine(derivatives.in_float64(function), point)
                for method in (derivatives.forward, derivatives.reverse)
            ]
        if all(each.reason for each in found):
            yield from ((each.reason, True) for each in found if each.reason != NEGLIGIBLE)
            # The reference differentiates a gradient, which may have no derivative of its own.
            yield "gradient not finite in eager mode", np.isnan(sides.expected.values[place].data)


def _from_first_transform(program: Program) -> tuple[Call, ...]:
    modes = program.modes
    while modes and modes[0].name in _NEUTRAL:
        modes = modes[1:]
    return modes


RELATIONS = (Transform(),)
