"""A short script's model: a plain function, unless it has layers or state."""

import ast
import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from neuri.graph.program import Program
from neuri.graph.uses import tensor_types
from neuri.libraries.common.emit import returning
from neuri.libraries.common.short import as_operand, with_last_inlined
from neuri.libraries.common.syntax import block, tuple_of
from neuri.libraries.torch.adapter import emit, syntax
from neuri.libraries.torch.adapter.emit_shared import SharedSources
from neuri.libraries.torch.short import modes
from neuri.libraries.torch.short.sources import spelt
from neuri.stages.observation import Role
from neuri.stages.stage import Claim

FUNCTION, MODULE = "f", "Model()"

# The statement that makes a layer without state. One with state comes after a seed.
_PLAIN_LAYER = re.compile(r"(self\.\w+_\d+) = (torch\.nn\..*)")
_SEED_OR_LAYER = re.compile(rf"torch\.manual_seed|{_PLAIN_LAYER.pattern}")


class Model(NamedTuple):
    definitions: list[str]
    new: str  # An expression for a fresh model.
    several: bool  # Whether its results come as a sequence.
    # A call on `*example_inputs()` that gives the same results without the graph's mode.
    without_mode: str = ""
    # The function's statements and its result, for a script that needs no function.
    inline: tuple[list[str], str] | None = None


def model_of(program: Program, claim: Claim, as_module: bool) -> Model:
    if program.code:
        shared = SharedSources(program, spelt).definitions()
        code = emit.model_source(program, "Model", spell=spelt)
        function = None if as_module else _as_function(code)
        return Model([*shared, function or code], FUNCTION if function else MODULE, False)
    init, statements, names = emit.model_parts(program, spelt)
    is_eager = claim.pipeline is None or claim.pipeline.stage.name == "eager"
    if is_eager and not as_module and all(map(_PLAIN_LAYER.match, init)):
        init, statements = [], _with_layers_inlined(init, statements)
    elif _runs_once(program, claim) and not as_module and all(map(_SEED_OR_LAYER.match, init)):
        # With only one run, its layers may be made once.
        layers, calls = ([x.replace("self.", "") for x in each] for each in (init, statements))
        plain = _model_of(program, claim, calls, names)
        return plain._replace(definitions=["\n".join(layers), *plain.definitions], inline=None)
    return _model_of(program, claim, statements, names, init, as_module)


def _runs_once(program: Program, claim: Claim) -> bool:
    return claim.pipeline is None and len(program.plan) == 1 and program.plan[0].name != "train"


def _model_of(
    program: Program,
    claim: Claim,
    statements: list[str],
    names: list[str],
    init: Sequence[str] = (),
    as_module: bool = False,
) -> Model:
    several = len(program.returns) != 1 or bool(program.modes)
    inputs = [each for each in names if each.startswith("x")]
    header = f"def {FUNCTION}({', '.join(inputs)}):"
    if not init and (plain := _under_modes(program, claim, statements, names)):
        if not as_module:
            return plain
        forward = [f"return {FUNCTION}({', '.join(inputs)})"]
        wrapper = _class([], inputs, forward)
        return plain._replace(definitions=[*plain.definitions, wrapper], new=MODULE)
    inline = None
    if program.modes:
        body = returning(program, statements, names, syntax.SPELLER)
    else:
        inline = _with_result(program, statements, names)
        body = [*inline[0], *[f"return {inline[1]}"] * bool(program.returns)] or ["pass"]
    if not (init or as_module):
        return Model([block(header, body)], FUNCTION, several, inline=inline)
    shared = SharedSources(program, spelt).definitions()
    return Model([*shared, _class(init, inputs, body)], MODULE, several)


def _with_layers_inlined(init: list[str], statements: list[str]) -> list[str]:
    for layer in filter(None, map(_PLAIN_LAYER.match, init)):
        statements = [each.replace(f"{layer[1]}(", f"{layer[2]}(") for each in statements]
    return statements


def _class(init: Sequence[str], inputs: list[str], body: list[str]) -> str:
    methods = [block("def __init__(self):", ["super().__init__()", *init]), ""] if init else []
    methods.append(block(f"def forward({', '.join(['self', *inputs])}):", body))
    return block("class Model(torch.nn.Module):", methods)


def _with_result(
    program: Program, statements: list[str], names: list[str]
) -> tuple[list[str], str]:
    results = [names[index] for index in program.returns]
    if len(results) == 1:
        return with_last_inlined(statements, results[0])
    return statements, tuple_of(results)


def _as_function(code: str) -> str | None:
    """The code with `f` in place of a `Model` that has only a `forward`, and never uses `self`."""
    *others, model = ast.parse(code).body
    if not (isinstance(model, ast.ClassDef) and model.name == "Model"):
        return None
    methods = [each for each in model.body if not _is_empty_init(each)]
    if len(methods) != 1 or not isinstance(forward := methods[0], ast.FunctionDef):
        return None
    if forward.decorator_list or len(re.findall(rf"\b(Model|{FUNCTION})\b", code)) > 1:
        return None
    lines = code.split("\n")
    text = textwrap.dedent("\n".join(lines[forward.lineno - 1 : forward.end_lineno]))
    text = re.sub(r"^def forward\(self(, )?", f"def {FUNCTION}(", text)
    if re.search(r"\b(self|super)\b", text) or not text.startswith(f"def {FUNCTION}("):
        return None
    return "\n".join([*lines[: model.lineno - 1 if others else 0], text])


def _is_empty_init(statement: ast.stmt) -> bool:
    return ast.unparse(statement).split() == ["def", "__init__(self):", "super().__init__()"]


def _under_modes(
    program: Program, claim: Claim, statements: list[str], names: list[str]
) -> Model | None:
    """`body` has the nodes, and each mode has a function that calls the one before, up to `f`."""
    inputs = {names[at]: x.type for at, x in enumerate(program.sources) if names[at][0] == "x"}
    if not (program.modes and inputs) or len(program.returns) != 1:
        return None
    statements, returned = _with_result(program, statements, names)
    if any(mode.name in modes.CONTROL for mode in program.modes):
        is_of_the_counter = claim.place and claim.place.role is Role.OUTPUT and claim.place.number
        if is_of_the_counter or len(program.modes) > 1:
            return None
        # A branch or a loop's body may neither write to its operands nor return a view.
        if claim.writes or claim.other:
            statements = [*(f"{x} = {x}.clone()" for x in inputs), *statements]
        returned = f"{as_operand(returned)}.clone()"
    arguments, result = ", ".join(inputs), tensor_types(program)[program.returns[0]]
    definitions = [block(f"def body({arguments}):", [*statements, f"return {returned}"])]
    inner, several, without = "body", False, ""
    for left, mode in reversed([*enumerate(program.modes)]):
        form = modes.form(mode, inputs, result, claim)
        if form is None or (several and not form.passes_results_on):
            return None
        name = f"with_{mode.name}{left if left > 1 else ''}" if left else FUNCTION
        lines = [re.sub(r"\bbody\b", inner, each) for each in form.statements]
        definitions += [*form.definitions, block(f"def {name}({arguments}{form.extra}):", lines)]
        without = re.sub(r"\bbody\b", inner, form.without)
        inner, several = name, several or form.several
        result = result if form.passes_results_on else None
    return Model([*dict.fromkeys(definitions)], FUNCTION, several, without)
