"""A graph's modes in PyTorch's own words, such as `torch.cond`, for a model with one result.

They do what those in `adapter/modes.py` and `adapter/control.py` do, to a function called `body`.
"""

from collections.abc import Sequence
from typing import NamedTuple

from neuri.graph.program import Call, TensorType
from neuri.libraries.common import dtypes
from neuri.libraries.common.short import packed
from neuri.libraries.common.syntax import block
from neuri.libraries.torch.adapter import syntax
from neuri.libraries.torch.short.sources import cotangent
from neuri.stages.stage import Claim

CONTROL = ("cond", "while_loop")

_CONTEXTS = {
    "autocast": 'torch.autocast("cpu", {dtype})',
    "inference_mode": "torch.inference_mode()",
    "without_onednn": "torch.backends.mkldnn.flags(False, None, None, None)",
    "math_attention": "torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH)",
    "dispatch_mode": "Through()",
}
_THROUGH = """\
class Through(torch.utils._python_dispatch.TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return operator(*args, **(kwargs or {}))"""
_PLAIN = "body(*example_inputs())"


class Form(NamedTuple):
    statements: list[str]  # Of a function of the model's inputs.
    without: str  # A call that gives the same results without the mode, if there is one.
    several: bool = False  # It gives a sequence.
    passes_results_on: bool = False  # It gives whatever `body` gives.
    definitions: Sequence[str] = ()
    extra: str = ""  # Further parameters of that function.


def form(
    mode: Call, inputs: dict[str, TensorType], result: TensorType | None, claim: Claim
) -> Form | None:
    call = f"({', '.join(inputs)})"
    options = {key: syntax.value(each) for key, each in mode.kwargs.items()}
    match mode.name:
        case name if name in _CONTEXTS:
            statement = block(f"with {_CONTEXTS[name].format(**options)}:", [f"return body{call}"])
            own = [_THROUGH] * (name == "dispatch_mode")
            return Form([statement], _PLAIN, passes_results_on=True, definitions=own)
        case "functionalize":
            statement = f"return torch.func.functionalize(body, remove={options['remove']}){call}"
            return Form([statement], _PLAIN, passes_results_on=True)
        case "vmap":
            return Form(_vmap([*inputs], **mode.kwargs), f"torch.stack([{_PLAIN}] * 2)")
        case "cond":
            return Form(_cond([*inputs], *mode.args, **mode.kwargs), _PLAIN)
        case "while_loop":
            return Form(*_while_loop(inputs, *mode.args, **mode.kwargs))
        case "jvp" | "forward_ad" | "vjp":
            found = _derivative(mode, inputs, result)
            return found and Form(*found, several=True)
        case "optimizer" if result and dtypes.differentiable(result.dtype):
            return _optimizer(mode, inputs, result, claim.variant.endswith("-optimizer"))
    return None


def _optimizer(
    mode: Call, inputs: dict[str, TensorType], result: TensorType, is_told: bool
) -> Form:
    """If it `is_told`, the caller says which kernels to use."""
    variables = [x for x, kind in inputs.items() if dtypes.differentiable(kind.dtype)]
    own = {k: v for k, v in mode.kwargs.items() if not (is_told and k in ("foreach", "fused"))}
    options = [f"[{', '.join(variables)}]", syntax.arguments((), own), "**options" * is_told]
    step = [
        "optimizer.zero_grad()",
        f"body({', '.join(inputs)}).backward({cotangent(result)})",
        "optimizer.step()",
    ]
    statements = [
        *(f"{x} = {x}.detach().clone().requires_grad_()" for x in variables),
        f"optimizer = torch.optim.{mode.args[0]}({', '.join(filter(None, options))})",
        block("with torch.enable_grad():", [block("for _ in range(2):", step)]),
        f"return [{', '.join(variables)}]",
    ]
    return Form(statements, "", several=True, extra=", **options" * is_told)


def _vmap(names: Sequence[str], axis: int, inputs: slice, randomness: str) -> list[str]:
    axes = tuple(axis if x in names[inputs] else None for x in names)
    batch = (f"torch.stack([{x}, {x}], {axis})" if x in names[inputs] else x for x in names)
    return [f'return torch.vmap(body, {axes}, randomness="{randomness}")({", ".join(batch)})']


def _cond(names: Sequence[str], taken: bool) -> list[str]:
    arguments = ", ".join(names)
    branches = ">= 0, body, zeros" if taken else "< 0, zeros, body"
    return [
        f"zeros = lambda {arguments}: torch.zeros_like(body({arguments}))",
        f"return torch.cond(({names[0]} != 0).sum() {branches}, {packed(names)})",
    ]


def _while_loop(
    inputs: dict[str, TensorType], start: int, stop: int, step: int
) -> tuple[list[str], str]:
    arguments = ", ".join(inputs)
    halves = {x for x, kind in inputs.items() if dtypes.differentiable(kind.dtype)}
    carried = ", ".join(f"{x} * 0.5" if x in halves else f"{x}.clone()" for x in inputs)
    first = f"torch.tensor({start}), {', '.join(f'{x}.clone()' for x in inputs)}, body({arguments})"
    statements = [
        f"trip = lambda i, {arguments}, _: (i + {step}, {carried}, body({arguments}))",
        f"goes_on = lambda i, *_: i {'<' if step > 0 else '>'} {stop}",
        f"return torch.while_loop(goes_on, trip, ({first}))[-1]",
    ]
    share = 2 ** max(len(range(start, stop, step)) - 1, 0)  # Of the inputs, in the last trip.
    last = (f"{x} / {share}" if x in halves and share > 1 else x for x in inputs)
    return statements, f"body({', '.join(last)})"


def _derivative(
    mode: Call, inputs: dict[str, TensorType], result: TensorType | None
) -> tuple[list[str], str] | None:
    variables = [x for x, kind in inputs.items() if dtypes.differentiable(kind.dtype)]
    if not (variables := variables[: 1 if mode.kwargs.get("first") else None]):
        return None
    function, point = of_variables("body", variables, [*inputs]), packed(variables)
    if mode.name == "vjp":
        if result is None:
            return None
        seed = cotangent(result)
        statements = [
            f"result, pull = torch.func.vjp({function}, {', '.join(variables)})",
            f"return result, *pull({seed})",
        ]
        other = f"torch.autograd.functional.vjp({function}, {point}, {seed}, create_graph=True)"
        return statements, f"(lambda result, grads: (result, *grads))(*{other})"
    tangents = {x: cotangent(inputs[x]) for x in variables}
    arguments = f"{function}, {point}, {packed([*tangents.values()])}"
    other = f"torch.autograd.functional.jvp({arguments})"
    if mode.name == "jvp":
        return [f"return torch.func.jvp({arguments})"], other
    duals = (f"ad.make_dual({x}, {tangents[x]})" if x in tangents else x for x in inputs)
    unpacking = f"return ad.unpack_dual(body({', '.join(duals)}))"
    return ["ad = torch.autograd.forward_ad", block("with ad.dual_level():", [unpacking])], other


def of_variables(function: str, variables: Sequence[str], arguments: Sequence[str]) -> str:
    """An expression for the function of just some of its arguments."""
    if [*variables] == [*arguments]:
        return function
    return f"lambda {', '.join(variables)}: {function}({', '.join(arguments)})"
