"""Writes the script that shows a fault to PyTorch's maintainers.

It follows what they ask of fuzzers: default tolerances, a float64 baseline, and the same random
state on both sides. The oracle has already ruled out tied indices.
"""

import ast
import textwrap
from functools import cache
from importlib.resources import files

from neuri import gpu
from neuri.graph.program import DType, Program
from neuri.graph.uses import leaves
from neuri.libraries.common import dtypes
from neuri.libraries.common.carried import helper_source
from neuri.libraries.torch.adapter import emit
from neuri.libraries.torch.stages import added, plan
from neuri.stages.observation import Place, Role
from neuri.stages.target import HANG_SECONDS, PRECISION, Claim, Pipeline

_CONVERSIONS = (".float", ".half", ".bfloat16", ".cfloat", ".chalf")
_DOUBLE = """\
def double(x):
    return x.detach().double().requires_grad_(x.requires_grad) if x.is_floating_point() else x"""
_SCALAR = """\
if os.environ.get("ATEN_CPU_CAPABILITY") == "default":
    torch.save(run(Model()), sys.argv[1])
    sys.exit()
with tempfile.NamedTemporaryFile() as file:
    scalar_kernels = {**os.environ, "ATEN_CPU_CAPABILITY": "default"}
    subprocess.run([sys.executable, __file__, file.name], env=scalar_kernels, check=True)
    actual = torch.load(file.name)"""


def reproducer(program: Program, claim: Claim, device: str | None = None) -> str:
    """With a `device`, all but the reference runs are on that."""
    calls = plan.calls(program)
    if claim.place:
        calls = calls[: claim.place.call + 1]
    elif claim.pipeline is None and len(program.plan) == 1 and program.plan[0].name != "train":
        calls = calls[:1]
    compares = claim.kind.startswith("wrong") or claim.kind == "aliasing"
    variant = claim.pipeline.variant if claim.pipeline else ""
    baseline = variant == PRECISION or (claim.baseline and _has_low_precision(program))
    converts = baseline or variant == "contiguous"

    main = ["torch.set_num_threads(1)"]
    if claim.kind == "hang":
        main.append(f"faulthandler.dump_traceback_later({HANG_SECONDS}, exit=True)")
    if compares:
        main.append("expected = run(Model())")
    if baseline and variant != PRECISION:
        main += _float64(program, "exact = ")
    if device and claim.pipeline is None:
        main += ["with contextlib.suppress(Exception):  # The CPU may refuse.", "    run(Model())"]
    if device:
        main += _switch_to(device, calls)
    if claim.pipeline is None:
        main.append("run(Model())")
    else:
        main += _target(program, claim.pipeline, "actual = " if compares else "")
    if device:
        main.append(f"torch.{device}.synchronize()")
    if compares:
        main += _comparison(claim, baseline and variant != PRECISION, device)
    body = "\n".join(main)
    result = _result(program, claim) if compares else None
    parts = [
        *(text for name, text in _rewrites().items() if _needs(body, name)),
        *helper_source(body, "neuri.libraries.torch.adapter.placement"),
        _run_function(calls, result, converts, claim.pipeline is not None),
        'if __name__ == "__main__":\n' + textwrap.indent(body, "    "),
    ]
    modules = ("os", "subprocess", "sys", "tempfile") if variant == "scalar" else ()
    imports = ["import faulthandler"] if claim.kind == "hang" else []
    imports += [f"import {name}" for name in modules]
    imports += ["import contextlib"] if "contextlib" in body else []
    if claim.pipeline and claim.pipeline.stage in added.names():
        imports.append(added.spelling(claim.pipeline.stage)[0])
    source = emit.module_source(program, "\n\n\n".join(parts), portable=True, imports=imports)
    return heading(claim) + source


def heading(claim: Claim) -> str:
    # A title quotes the library's own message, which may hold anything.
    title = textwrap.wrap(" ".join(claim.title.split()), 98)
    return "".join(f"# {line}\n" for line in title)


def _switch_to(device: str, calls: list[plan.PlannedCall]) -> list[str]:
    makers = dict.fromkeys(["Model", "example_inputs", *(call.inputs for call in calls)])
    return [
        "full_precision()",
        *(f'{name} = making_on("{device}", {name})' for name in makers),
        f'torch.set_default_device("{device}")',
    ]


def _needs(code: str, name: str) -> bool:
    return name in code or (name == "widen" and "Float64" in code)


def _run_function(
    calls: list[plan.PlannedCall], result: str | None, converts: bool, no_grad: bool
) -> str:
    lines = []
    for number, call in enumerate(calls):
        lines += [""] if number else []
        lines += ["model.zero_grad()"] if number and call.backward else []
        inputs = f"{call.inputs}()"
        lines.append(
            f"inputs = [convert(x) for x in {inputs}]" if converts else f"inputs = {inputs}"
        )
        lines.append(emit.SEED_STATEMENT)
        if call.backward:
            lines += ["outputs = model(*inputs)", "backward(outputs)"]
        elif no_grad:
            lines += ["with torch.no_grad():", "    outputs = model(*inputs)"]
        else:
            lines.append("outputs = model(*inputs)")
        if call.rate is not None and (number + 1 < len(calls) or not result):
            lines.append(f"descend(model.parameters(), rate={call.rate!r})")
    lines.append(f"return {result or 'outputs'}")
    header = "def run(model, convert=lambda x: x):" if converts else "def run(model):"
    return header + "\n" + textwrap.indent("\n".join(lines), "    ")


def _result(program: Program, claim: Claim) -> str:
    assert claim.place is not None
    tensor = _tensor(program, claim.place)
    if claim.other is None:
        return tensor
    other = _tensor(program, claim.other)
    return f"{tensor}.untyped_storage().data_ptr() == {other}.untyped_storage().data_ptr()"


def _tensor(program: Program, place: Place) -> str:
    number, inputs = place.number, sum(each.role == "input" for each in program.sources)
    if place.role is Role.OUTPUT:
        return (
            "outputs" if len(program.returns) == 1 and not program.modes else f"outputs[{number}]"
        )
    if place.role is Role.STATE:
        return f"[*model.parameters(), *model.buffers()][{number}]"
    if place.role is Role.INPUT:
        return f"inputs[{number}]"
    leaf = f"inputs[{number}]" if number < inputs else f"[*model.parameters()][{number - inputs}]"
    return f"torch.zeros_like({leaf}) if {leaf}.grad is None else {leaf}.grad"


def _target(program: Program, pipeline: Pipeline, assign: str) -> list[str]:
    """The statements that run the model on the target."""
    stage, variant = pipeline
    if stage == gpu.STAGE:
        return [f"{assign}run(Model())"]
    if plan.is_compiled(stage):
        backend = (
            f'"{plan.BACKENDS[stage]}"' if stage in plan.BACKENDS else added.spelling(stage)[1]
        )
        options = "" if stage == "inductor" else f", backend={backend}"
        options += ", dynamic=True" if variant == "dynamic" else ""
        options += ", fullgraph=True" if plan.needs_whole_graph(program) else ""
        settings = [
            f"torch._inductor.config.{name} = {_setting(value)}"
            for name, value in plan.SETTINGS.get(variant, {}).items()
        ]
        return [f"compiled = torch.compile(Model(){options})", *settings, f"{assign}run(compiled)"]
    if stage == "eager":
        return {
            "scalar": [_SCALAR],
            "contiguous": [f"{assign}run(Model()._apply(contiguous), contiguous)"],
            "out-of-place": ["with OutOfPlace():", f"    {assign}run(Model())"],
            PRECISION: _float64(program, assign),
        }[variant]
    lines = _export(variant) if stage == "export" else _torchscript(program, variant)
    if all(step.name == "forward" for step in program.plan):
        lines = ["with torch.no_grad():", *(f"    {line}" for line in lines)]
    return [*lines, f"{assign}run(converted)"]


def _setting(value: object) -> str:
    if not isinstance(value, dict):
        return repr(value)
    return "\n".join(["{", *(f"    {name!r}: {each!r}," for name, each in value.items()), "}"])


def _export(variant: str) -> list[str]:
    if variant == "dynamic":
        return [
            "shapes = [[torch.export.Dim.AUTO] * x.ndim for x in example_inputs()]",
            "program = torch.export.export(Model(), example_inputs(), dynamic_shapes=shapes)",
            "converted = program.module()",
        ]
    decompose = ".run_decompositions()" if variant == "decomposed" else ""
    return [
        f"program = torch.export.export(Model(), example_inputs()){decompose}",
        "converted = program.module()",
    ]


def _torchscript(program: Program, variant: str) -> list[str]:
    if variant == "script":
        return ["converted = torch.jit.script(Model())"]
    trace = "torch.jit.trace(model, example_inputs(), check_trace=False)"
    if variant == "optimized":
        return [
            "model = Model()",
            "model.training = False",
            f"converted = torch.jit.optimize_for_inference({trace})",
        ]
    lines = ["model = Model()", f"converted = {trace}"]
    if any(each.role == "weight" for each in program.sources) or any(
        n.layer for n in program.nodes
    ):
        lines.append("model.load_state_dict(Model().state_dict())  # Tracing ran the model.")
    return lines


def _has_low_precision(program: Program) -> bool:
    kinds = [each.type for each in program.sources]
    kinds += [kind for node in program.nodes for kind in node.outputs if kind]
    inexact = {kind.dtype for kind in kinds if dtypes.differentiable(kind.dtype)}
    return bool(inexact - {"float64", "complex128"})


def _float64(program: Program, assign: str) -> list[str]:
    """`double()` is enough unless the model fixes a dtype, or depends on strides."""
    arguments = [(node.args, *node.kwargs.values()) for node in program.nodes]
    simple = not any(isinstance(leaf, DType) for leaf in leaves(arguments)) and all(
        source.role != "const"
        and not (source.strides or source.offset or source.layout)
        and not source.type.dtype.startswith("complex")
        for source in program.sources
    )
    if simple and not any(node.api.endswith(_CONVERSIONS) for node in program.nodes):
        return [f"{assign}run(Model().double(), double)"]
    return ["model = Model()._apply(widen)", "with Float64():", f"    {assign}run(model, widen)"]


def _comparison(claim: Claim, baseline: bool, device: str | None) -> list[str]:
    assert claim.pipeline is not None
    stage, variant = claim.pipeline
    name = {"eager": "float64" if variant == PRECISION else variant}.get(stage, stage)
    if claim.kind == "aliasing":
        said = f"shares storage: {{expected}} in eager mode, {{actual}} with {name}"
        return [f'assert actual == expected, f"{claim.place} {said}"']
    lines = ['print("eager:", expected)', f'print("{name}:", actual)']
    lines += ['print("float64 eager:", exact)'] if baseline else []
    actual = "actual.to(expected.dtype)" if variant == PRECISION else "actual"
    actual += ".cpu()" if device else ""
    return [*lines, f"torch.testing.assert_close({actual}, expected, equal_nan=True)"]


@cache
def _rewrites() -> dict[str, str]:
    """The definitions of `rewrites`, without annotations."""
    text = files("neuri.libraries.torch.executor").joinpath("rewrites.py").read_text()
    found = {"double": _DOUBLE}
    for definition in ast.parse(text).body:
        if isinstance(definition, ast.FunctionDef | ast.ClassDef):
            for node in ast.walk(definition):
                if isinstance(node, ast.arg):
                    node.annotation = None
                elif isinstance(node, ast.FunctionDef):
                    node.returns = None
            found[definition.name] = ast.unparse(definition)
    return found
