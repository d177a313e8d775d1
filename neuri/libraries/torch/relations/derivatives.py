"""Reverse mode and forward mode must give what central differences give, also in second order."""

import math
import re
from collections.abc import Sequence
from typing import Any

from neuri.graph.program import Call, DType, Program, Source
from neuri.graph.uses import arguments_of, leaves, tensor_types, tensors_in
from neuri.libraries.common import dtypes
from neuri.libraries.common.short import packed
from neuri.libraries.torch.adapter import custom
from neuri.libraries.torch.relations.base import WAYS, TorchRelation
from neuri.libraries.torch.short.modes import of_variables
from neuri.libraries.torch.stages.base import Features
from neuri.stages.observation import Observation, Place
from neuri.stages.relation import Cleared, Sides, Way

# The outputs that follow the first for a model file: see `ways/file_derivatives.py`.
OWN_DTYPES, FIRST_ALONE = 1, 2

DENSE = (None, "conjugated", "negated")
_NAMES = {
    "differences": "central differences",
    "long_differences": "a longer step",
    "reverse": "reverse mode",
    "gradient": "reverse mode",
    "forward": "forward mode",
    "nested_forward": "forward mode",
}
_CASTS = re.compile(r"\.(float|half|bfloat16|cfloat|chalf)$")


class Derivative(TorchRelation):
    """`outer`, `other` and `inner` name methods in `ways/derivatives.py`.

    With `inner`, the others differentiate the first derivative that it gives.
    """

    helpers = tuple(f"{WAYS}.{name}" for name in ("functions", "derivatives", "file_derivatives"))
    outputs_only = True
    # Rounding and undefined values are judged call by call, where they cannot hide another fault.
    shares_excuses = False

    def __init__(
        self, name: str, outer: str, other: str, inner: str | None = None, check: str = ""
    ) -> None:
        self.name, self._outer, self._other, self._inner = name, outer, other, inner
        self._check, self.quantity = check, "second derivative" if inner else "derivative"

    def suits(self, features: Features) -> bool:
        program = features.case.program
        if program is None:
            return features.case.backward and features.is_plain and not features.sees_strides
        return (
            self._suits_plan(program)
            and all(each.layout in DENSE for each in program.sources)
            and may_have_derivative(program)
            and self._is_promised(program)
            and not features.sees_strides
        )

    def _is_promised(self, program: Program) -> bool:
        """`custom_op` lets an operator have only a backward formula, and none if it writes."""
        apis = custom.of_modules(program)
        is_backward = (self._outer, self._inner) == ("reverse", None)
        return not apis or (is_backward and not any(map(custom.writes, apis)))

    def _suits_plan(self, program: Program) -> bool:
        """A graph that takes a derivative itself gets the same kind of derivative checked."""
        if not program.modes:
            # Second derivatives cost most, and graphs that train have the same operators.
            return self._inner is None or any(step.name != "forward" for step in program.plan)
        if self._inner is None:
            own = ("vjp", "gradients") if self._outer == "reverse" else ("jvp", "forward_ad")
            return any(mode.name in own for mode in program.modes)
        twice = any(mode.kwargs.get("order", 1) > 1 for mode in program.modes)
        return twice and (self._outer, self._inner) == ("reverse", "gradient")

    def ways(self, program: Program | None) -> Sequence[Way]:
        """The two modes often share a formula, so the other cannot be the third way."""
        methods = ("differences", self._outer, "long_differences")
        casts = bool(program and _casts(program))
        return [self._way(each, program, casts) for each in methods]

    def _way(self, outer: str, program: Program | None, casts: bool) -> Way:
        name, methods = _NAMES[outer], outer
        if inner := self._inner:
            if outer != "long_differences":
                name += f" {'of' if outer == 'differences' else 'over'} {_NAMES[inner]}"
            # Dual tensors cost a third as much, and serve wherever nothing is nested.
            is_nested = inner == outer == "nested_forward"
            methods += f", {inner if is_nested else inner.removeprefix('nested_')}"
        if program is None:
            return Way(name, f"derivatives({{}}, {methods})")
        wrap = f"derivative({{}}, {methods}{', within=in_float64' * casts})"
        return Way(name, wrap, program=program._replace(modes=()) if program.modes else None)

    def checker(self, program: Program) -> tuple[Program, Sequence[str]] | None:
        if not self._check:
            return None
        program = program._replace(modes=(), plan=(Call("forward"),))
        has_layers = len(program.nodes) > 1 and any(node.layer for node in program.nodes)
        if _casts(program) or has_layers:
            function = "in_float64(function)" if _casts(program) else "function"
            prepare = "function, point = differentiable(Model(), example_inputs())"
            point = "[x.requires_grad_() for x in point]"
            return program, [prepare, self._check.format(f"{function}, {point}")]
        program = _in_float64(program)
        names = [f"x{at}" for at in range(len(program.sources))]
        writes = any(
            node.api.endswith("_") and not node.api.endswith("__") for node in program.nodes
        )
        writes |= any(re.search(r"__(i[a-z]+|setitem)__$", node.api) for node in program.nodes)
        given = [f"{x}.clone()" if writes else x for x in names]
        if self._outer == self._inner == "nested_forward" and len(program.returns) == 1:
            variables = [x for x, each in zip(names, program.sources, strict=True) if each.grad]
            return program, _forward_over_forward(variables, given)
        function = of_variables("Model()", names, given)
        return program, [self._check.format(f"{function}, example_inputs()")]

    def subject(self, place: Place) -> str:
        what = f"the {'second ' * bool(self._inner)}derivative along a random direction"
        if place.number >= FIRST_ALONE:
            return f"{what} of variable {place.number - FIRST_ALONE} alone (inputs, then weights)"
        dtype = "the model's own dtypes" if place.number == OWN_DTYPES else "float64"
        return f"{what}, in {dtype},"

    def excuses(self, sides: Sides, place: Place) -> Cleared:
        if _repeats_the_first(sides, place):
            yield "as the first result", True  # That has been judged, and gives the reason.
            return
        case = sides.load(sides.ways[1])
        casts = bool(case.program and _casts(case.program))
        reason, culprit = self._examine(case, place.number, casts)
        if not reason:
            other = self._way(self._other, case.program, casts)._replace(program=case.program)
            if isinstance(run := sides.run(other), Observation):
                sides.remarks.append(f"By {other.name} it is {run.values[place].data}.")
        if culprit:
            sides.culprits.append(culprit)
            sides.remarks.append(f"{culprit} shows it alone, on the operands that it got.")
        yield reason, bool(reason)

    def _examine(self, case: Any, number: int, casts: bool) -> tuple[str, str]:
        import torch

        from neuri.libraries.torch.relations.examination import Examiner
        from neuri.libraries.torch.relations.ways import derivatives, file_derivatives

        model, inputs = case.model(), case.inputs()
        with torch.enable_grad():
            if case.program is None:
                function, point = file_derivatives.chosen(model, inputs, number)
            else:
                function, point = derivatives.differentiable(model, inputs)
                function = derivatives.in_float64(function) if casts else function
            outer = getattr(derivatives, self._outer)
            inner = getattr(derivatives, self._inner) if self._inner else None
            return Examiner(outer, inner, number == OWN_DTYPES).examine(function, point)


class OfFiles(Derivative):
    """It seldom finds what the others miss, so a campaign does not pay for it."""

    def suits(self, features: Features) -> bool:
        return features.case.program is None and super().suits(features)


def _repeats_the_first(sides: Sides, place: Place) -> bool:
    """Whether a model file's further derivative differs only as the first one does."""
    first = place._replace(number=0)
    ours, theirs = (each.values[first].data for each in (sides.expected, sides.actual))
    if place.number == OWN_DTYPES:
        return sides.actual.values[place].data.tobytes() == theirs.tobytes()
    return place != first and not math.isclose(ours, theirs, rel_tol=1e-5, abs_tol=1e-6)


def uses_out(program: Program) -> bool:
    """`out=` is documented to support neither autograd nor `vmap`."""
    return any(node.kwargs.get("out") is not None for node in program.nodes)


def may_have_derivative(program: Program) -> bool:
    """Whether inexact values can flow from an input or a weight to a result."""
    if uses_out(program):
        return False
    types = tensor_types(program)
    flows = [
        (each.grad or each.role == "input") and dtypes.differentiable(each.type.dtype)
        for each in program.sources
    ]
    for node in program.nodes:
        reached = bool(node.layer) or any(flows[n] for n in tensors_in(*arguments_of(node)))
        for kind in types[len(flows) :][: len(node.outputs)]:
            flows.append(reached and (kind is None or dtypes.differentiable(kind.dtype)))
    return any(flows[number] for number in program.returns)


def _casts(program: Program) -> bool:
    """Whether the model may make a narrow tensor even if its inputs and weights are wide."""
    types = tensor_types(program)

    def is_inexact(number: int) -> bool:
        return bool((kind := types[number]) and dtypes.differentiable(kind.dtype))

    for node in program.nodes:
        arguments = arguments_of(node)
        if _CASTS.search(node.api) or any(isinstance(each, DType) for each in leaves(arguments)):
            return True
        if not any(map(is_inexact, tensors_in(*arguments))):
            return True
        if node.layer and tensors_in(node.layer.args, *node.layer.kwargs.values()):
            return True
    return any(each.role == "const" for each in program.sources)


def _in_float64(program: Program) -> Program:
    """With wide inputs in place of its sources. Those that were variables require a gradient."""
    any_marked = any(each.grad for each in program.sources if each.role == "input")

    def widened(source: Source) -> Source:
        if not dtypes.differentiable(source.type.dtype):
            return source._replace(role="input")
        dtype = "complex128" if source.type.dtype.startswith("complex") else "float64"
        grad = source.grad or (source.role == "input" and not any_marked)
        return source._replace(role="input", type=source.type._replace(dtype=dtype), grad=grad)

    return program._replace(sources=tuple(map(widened, program.sources)))


def _forward_over_forward(variables: Sequence[str], arguments: Sequence[str]) -> list[str]:
    """`gradgradcheck` has no such option. The tolerances are its own."""
    point, function = packed(variables), of_variables("Model()", variables, arguments)
    moved = "first(*(p {} 1e-6 * q for p, q in zip(point, v)))"
    return [
        "torch.manual_seed(0)",
        f"point = {point}",
        "u, v = (tuple(map(torch.randn_like, point)) for _ in range(2))",
        f"first = lambda *point: torch.func.jvp({function}, point, u)[1]",
        f"ahead = {moved.format('+')}",
        f"behind = {moved.format('-')}",
        "actual = torch.func.jvp(first, point, v)[1]",
        "torch.testing.assert_close(actual, (ahead - behind) / 2e-6, rtol=1e-3, atol=1e-5)",
    ]


_GRADCHECK = "torch.autograd.gradcheck({}"
_GRADGRADCHECK = "torch.autograd.gradgradcheck({}"
_ONLY_FORWARD = "check_forward_ad=True, check_backward_ad=False"
_ONLY_MIXED = "check_fwd_over_rev=True, check_rev_over_rev=False, check_undefined_grad=False"

REVERSE = Derivative("reverse-mode", "reverse", "forward", check=f"{_GRADCHECK})")
FORWARD = Derivative("forward-mode", "forward", "reverse", check=f"{_GRADCHECK}, {_ONLY_FORWARD})")
RELATIONS = (
    REVERSE,
    FORWARD,
    Derivative("reverse-over-reverse", "reverse", "forward", "gradient", f"{_GRADGRADCHECK})"),
    Derivative(
        "forward-over-reverse",
        "forward",
        "reverse",
        "gradient",
        f"{_GRADGRADCHECK}, {_ONLY_MIXED})",
    ),
    Derivative(
        "forward-over-forward",
        "nested_forward",
        "reverse",
        "nested_forward",
        "check_forward_over_forward({})",
    ),
    OfFiles("reverse-over-forward", "reverse", "nested_forward", "nested_forward"),
)
