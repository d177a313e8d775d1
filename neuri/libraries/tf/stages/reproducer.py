"""Writes the script that shows a fault to TensorFlow's maintainers."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from neuri.graph.program import DType, Program
from neuri.graph.uses import arguments_of, tensor_types
from neuri.libraries.common import plan
from neuri.libraries.common.control import result_count
from neuri.libraries.common.emit import inputs_function
from neuri.libraries.common.reproducer import write
from neuri.libraries.common.steps import step_sources
from neuri.libraries.common.syntax import block
from neuri.libraries.tf.adapter import emit
from neuri.libraries.tf.adapter.parameters import as_function, parameters_of
from neuri.libraries.tf.adapter.startup import THREADS
from neuri.libraries.tf.relations.base import WAYS, TensorFlowRelation
from neuri.libraries.tf.short.script import ShortScript, is_supported
from neuri.stages.observation import Place, Role
from neuri.stages.stage import PRECISION, Claim, Script

_HELPERS = "neuri.libraries.tf.executor.helpers"
# The tolerances of TensorFlow's own `assertAllCloseAccordingToType`.
_TOLERANCES = {"float16": "1e-3", "bfloat16": "1e-2"}
_USUAL_TOLERANCE = "1e-6"


class Lines(NamedTuple):
    """A stage's part of a script, for one function of the model."""

    run: str  # An expression for the results on `inputs`.
    compile: str = ""  # Statements that go before the first run.
    fixed_shapes: bool = False  # They are repeated whenever the inputs get other shapes.
    settings: Sequence[str] = ()  # Statements that go before any op has run.
    imports: Sequence[str] = ()


def reproducer(
    program: Program, claim: Claim, device: str | None, target: Callable[[str], Lines]
) -> str:
    """With a `device`, the target runs on that, and all else on the CPU."""
    calls = plan.calls_to_show(program, claim)
    if claim.variant == PRECISION:
        program = _without_constants(program)
    main, runs = [*target("model").settings], _runs(program, claim, calls, device, target)
    if program.code:  # Each side has variables of its own.
        main += [f"{name} = {emit.NEW_MODEL}" for name in ("model", "eager")]
    if device:
        main.append("tf.config.experimental.enable_tensor_float_32_execution(False)")
    main += [block('with tf.device("CPU"):', runs)] if device else runs
    definitions = _with_gradients(program) if any(call.backward for call in calls) else []
    script = Script(main, target("model").imports, [_HELPERS], definitions)
    return write(emit.module_source, program, claim, script, emit.ONE_THREAD)


def relation_reproducer(
    program: Program,
    claim: Claim,
    relation: TensorFlowRelation,
    environment: Mapping[str, str] | None,
) -> str:
    """With an `environment`, the way under test runs in a process that starts with it."""
    is_short = claim.short and not environment and is_supported(program, claim)
    if is_short and (text := _short(program, claim, relation)):
        return text
    reference, tested = relation.ways(program)[:2]
    expected, actual = (
        f"[y.numpy() for y in tf.nest.flatten({(way.wrap or '{}').format('model')}(*inputs))]"
        for way in (reference, tested)
    )
    imports, opening = [*relation.imports], [*emit.ONE_THREAD]
    if environment:
        actual = f"in_new_process(lambda: {actual}, {dict(environment)})"
        imports += [f"import {name}" for name in ("pickle", "subprocess", "sys", "tempfile")]
        if THREADS in environment:
            opening[0] = opening[0].replace("(1)", f'(int(os.getenv("{THREADS}", "1")))')
    main = ["inputs = example_inputs()", f"actual = {actual}", f"expected = {expected}"]
    if claim.compares and claim.place:
        number = claim.place.number
        main += [
            f"expected, actual = np.asarray(expected[{number}]), np.asarray(actual[{number}])",
            f'print("{reference.name}:", expected)',
            f'print("{tested.name}:", actual)',
            f"{relation.assertion}(actual, expected)",
        ]
    script = Script(main, imports, [*relation.helpers, f"{WAYS}.comparing"])
    return write(emit.module_source, as_function(program), claim, script, opening)


def _short(program: Program, claim: Claim, relation: TensorFlowRelation) -> str | None:
    script = ShortScript(as_function(program), claim, relation.takes_public_calls)
    statements = relation.short_statements(script)
    lines = Lines("", imports=relation.imports)
    helpers = [*relation.helpers, f"{WAYS}.comparing"]
    return script.text(statements, lines, helpers) if statements else None


def _without_constants(program: Program) -> Program:
    """The program with every source as an argument of the model, so that a script can widen it."""
    if any("shapes" in step.kwargs for step in program.plan):
        return program
    return program._replace(sources=tuple(s._replace(role="input") for s in program.sources))


def _with_gradients(program: Program) -> list[str]:
    watched = parameters_of(program).watched

    def definition(name: str, model: str) -> str:
        body = [
            f"results, gradients = backward({model}, inputs, watched={watched})",
            f"pairs = zip({watched}, gradients)",
            "return results + [tf.zeros_like(inputs[i]) if g is None else g for i, g in pairs]",
        ]
        return block(f"def {name}(*inputs):", body)

    reference = [definition("eager_gradients", "eager")] if program.code else []
    return [definition("with_gradients", "model"), *reference]


def _runs(
    program: Program,
    claim: Claim,
    calls: list[plan.PlannedCall],
    device: str | None,
    target: Callable[[str], Lines],
) -> list[str]:
    _, watched, weights = parameters_of(program)
    lines: list[str] = []
    compiled = None  # What was compiled last, and for which types.
    function = "model"
    for call in calls:
        function = "with_gradients" if call.backward else "model"
        lines.append("")
        if call.continues:
            gradients = f"dict(zip({watched}, {function}(*inputs)[{result_count(program)}:]))"
            lines.append(f"inputs = descend(inputs, {gradients}, {weights}, rate={call.rate})")
        else:
            lines.append(f"inputs = {inputs_function(program, call.step)}()")
        if claim.pipeline is None:
            run = f"{function}(*inputs)"
            if device:
                lines.append(block("try:  # The CPU may refuse.", [run]))
                lines.append(block("except tf.errors.InvalidArgumentError:", ["pass"]))
            lines.append(_on(device, run))
            continue
        lines.append(f"expected = {_reference(program, function)}(*inputs)")
        own = target(function)
        types = [each.type for each in step_sources(program, program.plan[call.step])]
        fixed = types if own.fixed_shapes else [each.dtype for each in types]
        if own.compile and compiled != (function, fixed):
            compiled = function, fixed
            lines.append(own.compile)
        lines.append(_on(device, f"actual = {own.run}"))
    if claim.kind.startswith("wrong") and claim.place:
        lines += ["", *_comparison(program, claim, claim.place, function)]
    return lines


def _reference(program: Program, function: str) -> str:
    own = "eager" if function == "model" else "eager_gradients"
    return own if program.code else function


def _on(device: str | None, statement: str) -> str:
    waited = [statement, "tf.test.experimental.sync_devices()"]
    return block(f'with tf.device("{device}"):', waited) if device else statement


def _comparison(program: Program, claim: Claim, place: Place, function: str) -> list[str]:
    index = place.number
    if place.role is Role.GRADIENT:  # Only a run tells how many results code has.
        index += -len(parameters_of(program).watched) if program.code else result_count(program)
    precision = claim.variant == PRECISION
    label = "higher precision" if precision else claim.pipeline.stage.name if claim.pipeline else ""
    counted = "assert len(actual) == len(expected), (actual, expected)"
    lines = [counted] * bool(program.code) + [
        f"{name} = tf.constant(tf.nest.flatten({name})[{index}]).numpy()"
        for name in ("expected", "actual")
    ]
    if claim.kind == "wrong-dtype":
        return [
            *lines,
            'assert actual.dtype == expected.dtype, f"{actual.dtype}, not {expected.dtype}"',
        ]
    if claim.kind == "wrong-shape":
        return [
            *lines,
            'assert actual.shape == expected.shape, f"{actual.shape}, not {expected.shape}"',
        ]
    lines += ['print("eager:", expected)', f'print("{label}:", actual)']
    if claim.baseline and not precision and _can_widen(program):
        wide = f"tf.nest.flatten(in_high_precision({function}, inputs))[{index}]"
        lines.append(f'print("eager in higher precision:", {wide}.numpy())')
    dtype = _dtype(program, place)
    if "float" not in dtype and "complex" not in dtype:
        return [*lines, "np.testing.assert_array_equal(actual, expected)"]
    pair = (
        "actual.astype(float), expected.astype(float)"
        if dtype == "bfloat16"
        else "actual, expected"
    )
    tolerance = _TOLERANCES.get(dtype, _USUAL_TOLERANCE)
    return [*lines, f"np.testing.assert_allclose({pair}, rtol={tolerance}, atol={tolerance})"]


def _dtype(program: Program, place: Place) -> str:
    numbers, watched, _ = parameters_of(program)
    if place.role is Role.GRADIENT:
        return program.sources[numbers[watched[place.number]]].type.dtype
    if program.code:
        return "float32"  # Its tolerance suits small integers too.
    if place.number >= len(program.returns):
        return "int32"  # A loop's counter.
    kind = tensor_types(program)[program.returns[place.number]]
    return kind.dtype if kind else "float32"


def _can_widen(program: Program) -> bool:
    """Whether the model has low precision, and gets all of it from its arguments."""
    arguments = parameters_of(program).sources
    narrow = {
        number
        for number, source in enumerate(program.sources)
        if source.type.dtype in ("float16", "bfloat16", "float32", "complex64")
    }
    names_dtypes = any(isinstance(x, DType) for node in program.nodes for x in arguments_of(node))
    return bool(narrow) and narrow <= set(arguments) and not (names_dtypes or program.code)
