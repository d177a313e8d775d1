"""Writes the script that shows a fault to PyTorch's maintainers.

It follows what they ask of fuzzers: default tolerances, a float64 baseline, and the same random
state on both sides. The oracle has already ruled out tied indices.
"""

from neuri.code import module
from neuri.graph.program import SCALAR, Call, DType, Program
from neuri.graph.uses import leaves, tensor_types
from neuri.libraries.common import dtypes, plan, sharing
from neuri.libraries.common.emit import inputs_function
from neuri.libraries.common.reproducer import write
from neuri.libraries.common.syntax import block
from neuri.libraries.torch.adapter import emit, emit_calls, syntax
from neuri.libraries.torch.short import script as short
from neuri.stages.observation import OUTLINE_PARTS, Place, Role
from neuri.stages.relation import Relation, Way
from neuri.stages.stage import PRECISION, Claim, Script

ONE_THREAD = ["torch.set_num_threads(1)"]

_PLACEMENT = "neuri.libraries.torch.adapter.placement"
REWRITES = "neuri.libraries.torch.executor.rewrites"
_CONVERSIONS = (".float", ".half", ".bfloat16", ".cfloat", ".chalf")
_DOUBLE = """\
def double(x):
    is_float = torch.is_tensor(x) and x.is_floating_point()
    return x.detach().double().requires_grad_(x.requires_grad) if is_float else x"""


def reproducer(program: Program, claim: Claim, device: str | None, target: Script) -> str:
    """`target` is the stage's part. With a `device`, all but the reference runs are on that."""
    calls = plan.calls_to_show(program, claim)
    baseline = claim.baseline and claim.variant != PRECISION and _has_low_precision(program)
    if claim.short and not device and (text := _short(program, claim, target, baseline)):
        return text
    main = ["expected = run(Model())"] if claim.compares else []
    main += in_float64(program, "exact") if baseline else []
    imports = [*target.imports]
    if device and claim.pipeline is None:
        imports.append("import contextlib")
        main += ["with contextlib.suppress(Exception):  # The CPU may refuse.", "    run(Model())"]
    main += _switch_to(device, program, calls) if device else []
    main += target.main
    main += [f"torch.{device}.synchronize()"] if device else []
    main += _comparison(program, claim, baseline, device) if claim.compares else []

    body = "\n".join(main)
    run = _run_function(program, claim, calls, _widens(body))
    definitions = [*[_DOUBLE] * ("double)" in body), *target.definitions, run]
    script = Script(main, imports, [_PLACEMENT, REWRITES, *target.helpers], definitions)
    return write(emit.module_source, program, claim, script, ONE_THREAD)


def _short(program: Program, claim: Claim, target: Script, baseline: bool) -> str | None:
    is_simple = len(in_float64(program, "exact")) == 1
    if claim.variant != PRECISION:
        return short.of_stage(program, claim, target, baseline and is_simple)
    if not is_simple or any(x.layer and emit.HAS_STATE.search(x.api) for x in program.nodes):
        return None
    plain = short.as_operands(program, claim)
    if any(each.role != "input" for each in plain.sources):
        return None
    wide = ", ".join(
        f"x{at}.double()" if "float" in each.type.dtype and not each.layout else f"x{at}"
        for at, each in enumerate(plain.sources)
    )
    is_output = claim.place and claim.place.role is not Role.GRADIENT
    if claim.place and claim.place.role is Role.INPUT:
        return None
    widened = short.Side(f"Model()({wide})", read="{}.to(expected.dtype)" if is_output else "{}")
    return short.write(plain, claim, short.Runs(short.Side(), widened))


def relation_reproducer(program: Program, claim: Claim, relation: Relation) -> str:
    """Runs both sides, since either may be the one that raises or dies."""
    ways = relation.ways(program)[:2]
    if relation.outputs_only:
        program = program._replace(plan=(Call("forward"),))
    calls = plan.calls_to_show(program, claim)[: 1 if relation.outputs_only else None]
    main, definitions, imports = [], [], [*relation.imports]
    for result, other, way in zip(
        ("expected", "actual"), ("Reference", "Other"), ways, strict=True
    ):
        if way.program:
            definitions.append(emit.model_source(way.program, other))
            if any(map(syntax.uses_functional, way.program.nodes)):
                imports.append("import torch.nn.functional as F")
        main += _run_in_way(result, other if way.program else "Model", way)
    if claim.baseline and ways[0].is_plain and _has_low_precision(program):
        main += [*in_float64(program, "exact"), 'print("float64:", exact)']
    if claim.compares:
        main += [f'print("{ways[0].name}:", expected)', f'print("{ways[1].name}:", actual)']
        options = "" if relation.same_dtypes else ", check_dtype=False"
        main.append(f"torch.testing.assert_close(actual, expected, equal_nan=True{options})")
    body, wraps = "\n".join(main), any(way.wrap for way in ways)
    converts = _widens(body) or any(way.convert for way in ways)
    definitions += [_DOUBLE] * ("double)" in body)
    reshaped = any(way.program and way.program.modes != program.modes for way in ways)
    definitions.append(_run_function(program, claim, calls, converts, wraps or reshaped))
    script = Script(main, imports, [REWRITES, *relation.helpers], definitions)
    return write(emit.module_source, program, claim, script, ONE_THREAD)


def _widens(code: str) -> bool:
    return "double)" in code or "widen)" in code


def _run_in_way(result: str, model: str, way: Way) -> list[str]:
    arguments = [f"{model}()._apply({way.convert})", way.convert] if way.convert else [f"{model}()"]
    arguments += [f"wrap=lambda model: {way.wrap.format('model')}"] if way.wrap else []
    line = f"{result} = run({', '.join(arguments)})"
    return [block(f"with {way.context}:", [line]) if way.context else line]


def _switch_to(device: str, program: Program, calls: list[plan.PlannedCall]) -> list[str]:
    makers = ["Model", "example_inputs", *(inputs_function(program, call.step) for call in calls)]
    return [
        "full_precision()",
        *(f'{name} = making_on("{device}", {name})' for name in dict.fromkeys(makers)),
        f'torch.set_default_device("{device}")',
    ]


def _run_function(
    program: Program,
    claim: Claim,
    calls: list[plan.PlannedCall],
    converts: bool,
    wraps: bool = False,
) -> str:
    """The script's `run(model)`, which makes the calls and returns what the claim is about."""
    result = _result(program, claim, wraps) if claim.compares else None
    lines, call_it = [], f"outputs = {'wrap(model)' if wraps else 'model'}(*inputs)"
    for number, call in enumerate(calls):
        lines += [""] if number else []
        lines += ["model.zero_grad()"] if number and call.backward else []
        inputs = f"{inputs_function(program, call.step)}()"
        lines.append(
            f"inputs = [convert(x) for x in {inputs}]" if converts else f"inputs = {inputs}"
        )
        lines += [] if call.continues else emit_calls.preparation(program, call.step)
        no_grad = bool(claim.pipeline) and not call.backward
        lines += [emit.SEED_STATEMENT, emit_calls.in_contexts(program, call.step, call_it, no_grad)]
        if claim.other and _is_overwritten(claim) and claim.other.call == number:
            lines += [f"earlier = {_tensor(program, claim.other)}", "saved = earlier.clone()"]
        if call.backward:
            lines.append(f"backward({emit_calls.numbers_in(program, 'outputs')})")
        if call.rate is not None and (number + 1 < len(calls) or not result):
            lines.append(f"descend(model.parameters(), rate={call.rate!r})")
    lines.append(f"return {result or 'outputs'}")
    parameters = ["model", *["convert=lambda x: x"] * converts, *["wrap=lambda f: f"] * wraps]
    return block(f"def run({', '.join(parameters)}):", lines)


def _result(program: Program, claim: Claim, wraps: bool) -> str:
    assert claim.place is not None
    if wraps and claim.place.role is Role.OUTPUT:
        return f"tensors(outputs)[{claim.place.number}]"
    if _is_python(program, claim):
        number = claim.place.number // OUTLINE_PARTS if claim.place.role is Role.PYTHON else 0
        name = module.state(program.code)[number]
        return f"outline({emit_calls.UNWRAPPED if name == 'model' else name})"
    tensor = _tensor(program, claim.place)
    if claim.other is None:
        return tensor
    if _is_overwritten(claim):
        return "not torch.allclose(earlier, saved, rtol=0, atol=0, equal_nan=True)"
    other = _tensor(program, claim.other)
    return f"overlap({tensor}, {other})"


def _is_overwritten(claim: Claim) -> bool:
    return bool(claim.place and claim.other and claim.other.call < claim.place.call)


def _is_python(program: Program, claim: Claim) -> bool:
    """Whether the script compares a Python value, with all the tensors in it."""
    roles = (Role.PYTHON, Role.OUTPUT)
    return bool(program.code and claim.place and claim.place.role in roles and not claim.other)


def _tensor(program: Program, place: Place) -> str:
    given = [each for each in program.sources if each.role == "input"]
    positions = [at for at, each in enumerate(given) if each.layout != SCALAR]
    number, inputs = place.number, len(positions)
    if place.role is Role.OUTPUT and program.code:
        return f"outline(outputs)[1][{number}]"
    if place.role is Role.OUTPUT:
        return (
            "outputs" if len(program.returns) == 1 and not program.modes else f"outputs[{number}]"
        )
    if place.role is Role.STATE:
        return f"[*model.parameters(), *model.buffers()][{number}]"
    if place.role is Role.INPUT:
        return f"inputs[{positions[number]}]"
    parameter = f"[*model.parameters()][{number - inputs}]"
    leaf = f"inputs[{positions[number]}]" if number < inputs else parameter
    return f"torch.zeros_like({leaf}) if {leaf}.grad is None else {leaf}.grad"


def _has_low_precision(program: Program) -> bool:
    present = {kind.dtype for kind in tensor_types(program) if kind}
    return any(map(dtypes.differentiable, present - {"float64", "complex128"}))


def in_float64(program: Program, name: str) -> list[str]:
    """Sets `name`. `double()` is enough unless the model fixes a dtype, or depends on strides."""
    arguments = [(node.args, *node.kwargs.values()) for node in program.nodes]
    simple = not any(isinstance(leaf, DType) for leaf in leaves(arguments)) and all(
        source.role != "const"
        and not (source.strides or source.offset or source.layout)
        and not source.type.dtype.startswith("complex")
        for source in program.sources
    )
    converts = program.code or any(node.api.endswith(_CONVERSIONS) for node in program.nodes)
    if sharing.is_used(program):
        widened = f"    {name} = run(model, shared_widen)"
        return ["model = Model()._apply(shared_widen)", "with Float64():", widened]
    if simple and not converts:
        return [f"{name} = run(Model().double(), double)"]
    return ["model = Model()._apply(widen)", "with Float64():", f"    {name} = run(model, widen)"]


def _comparison(program: Program, claim: Claim, baseline: bool, device: str | None) -> list[str]:
    assert claim.pipeline is not None
    stage, variant = claim.pipeline
    name = {"eager": "float64" if variant == PRECISION else variant}.get(stage.name, stage.name)
    if claim.kind == "aliasing":
        what = "overwrites the call before" if _is_overwritten(claim) else "shares memory"
        said = f"{what}: {{expected}} in eager mode, {{actual}} with {name}"
        return [f'assert actual == expected, f"{claim.place} {said}"']
    lines = ['print("eager:", expected)', f'print("{name}:", actual)']
    lines += ['print("float64 eager:", exact)'] if baseline else []
    if _is_python(program, claim):
        close = "actual[1], expected[1], equal_nan=True" + ", check_device=False" * bool(device)
        return [*lines, "assert actual[0] == expected[0]", f"torch.testing.assert_close({close})"]
    actual = "actual.to(expected.dtype)" if variant == PRECISION else "actual"
    actual += ".cpu()" if device else ""
    return [*lines, f"torch.testing.assert_close({actual}, expected, equal_nan=True)"]
