"""Writes a short script: the model, its inputs, the two runs and one assertion.

A stage or a relation gives its part in the words of the full script, with `Model()` and
`example_inputs()`. Here those give way to a plain function and to variables.
"""

import math
import re
import textwrap
from collections.abc import Sequence
from sys import stdlib_module_names
from typing import NamedTuple

from neuri.code import module
from neuri.graph.program import SCALAR, Program
from neuri.graph.uses import tensor_types
from neuri.libraries.common import dtypes, plan, recipes, sharing, steps
from neuri.libraries.common.carried import helper_source
from neuri.libraries.common.short import FEW, as_operand, assembled, packed
from neuri.libraries.common.syntax import block
from neuri.libraries.torch.adapter import emit, emit_calls
from neuri.libraries.torch.adapter.emit_shared import SharedSources
from neuri.libraries.torch.short import state
from neuri.libraries.torch.short.model import FUNCTION, MODULE, model_of
from neuri.libraries.torch.short.modes import CONTROL
from neuri.libraries.torch.short.sources import RANDN, cotangent, spelt, with_plain_recipes
from neuri.stages.observation import OUTLINE_PARTS, Place, Role
from neuri.stages.stage import Claim, Script

CALL = "Model()(*example_inputs())"
WITHOUT_MODE = "the call without the mode"

_SETTING = re.compile(r"torch\.[\w.]*config\.[\w.]+ = ")
_NO_GRAD = "with torch.no_grad():"
_MINDS_GRAD_MODE = re.compile(
    r"(?<!pre_)(?<!post_)grad|Parameter|torch\.nn\.(?!Module)[A-Z]|freezing|vjp"
)
_OWN_NAMES = re.compile(r"(model|compiled|converted|program|outputs|expected|actual|grad|x\d+)")
_NEED_A_MODULE = {"training", "hook", "before"}


class Side(NamedTuple):
    """One of the two runs. The inputs are `x0` and so on, by the numbers of their sources."""

    call: str = CALL  # Or `WITHOUT_MODE`. In it, `Model()` stands for `function`.
    function: str = MODULE
    setup: Sequence[str] = ()  # Statements that go before its calls.
    context: str = ""
    read: str = "{}"  # What is compared of the wrong tensor.
    remark: str = ""  # A comment on the line that gives its result.


class Runs(NamedTuple):
    reference: Side | None
    tested: Side
    tolerance: str = ""  # Further arguments of `assert_close`.
    ending: Sequence[str] = ()  # Statements that go before that.
    after_inputs: Sequence[str] = ()  # Statements that change the inputs, which no run then writes.
    float64: bool = False  # `double()` is enough to widen the model.


def of_stage(program: Program, claim: Claim, target: Script, float64: bool) -> str | None:
    """From the stage's part of the full script, if that ends in `actual = run(...)`."""
    *setup, last = target.main
    if not (ending := re.fullmatch(r"actual = run\((.*)\)", last)):
        return None
    function, no_grad = ending[1], len(setup) == 1 and setup[0].startswith(_NO_GRAD)
    if no_grad:
        setup = re.split(r"\n(?=\w)", textwrap.dedent(setup[0].partition("\n")[2]))
    setup = [_on_one_line(x) for x in setup if claim.draws or "fallback_random" not in x]
    own = [each for each in setup if re.search(rf"\b{re.escape(function)}\b", each)]
    if len(own) == 1 and own[0].startswith(f"{function} = ") and "#" not in own[0]:
        later = setup[setup.index(own[0]) + 1 :]
        if all(map(_SETTING.match, later)):  # Settings may as well come first.
            setup.remove(own[0])
            function = own[0].partition(" = ")[2]
    text = "\n".join([function, *setup, *target.definitions])
    if re.search(r"\brun\(|__file__", text) or "example_inputs" in "".join(target.definitions):
        return None
    as_module = bool(re.search(r"\bModel\b", text.replace(f"torch.compile({MODULE}", "")))
    tested = Side(function=function, setup=setup)
    if claim.pipeline is None:
        return write(as_operands(program, claim), claim, Runs(None, tested))
    # PyTorch's control flow compiles its functions even in eager mode.
    is_control = any(mode.name in CONTROL for mode in program.modes)
    runs = Runs(Side(WITHOUT_MODE if is_control else CALL), tested, float64=float64)
    return write(program, claim, runs, target, as_module, no_grad)


def of_checker(
    program: Program, claim: Claim, checker: Script, as_module: bool = False
) -> str | None:
    """The checker's statements make the runs and compare them."""
    if not _is_supported(program):
        return None
    as_module |= any("differentiable(" in each for each in checker.main)
    writer = _Writer(program, claim, as_module)
    main = [*writer.inputs(0), *(writer.filled(each, writer.model.new) for each in checker.main)]
    return writer.script(main, checker)


def write(
    program: Program,
    claim: Claim,
    runs: Runs,
    extras: Script = Script(()),  # noqa: B008 (a tuple)
    as_module: bool = False,
    no_grad: bool = False,
) -> str | None:
    """None if only the full script can show the claim. `extras` has imports and helpers."""
    if not _is_supported(program) or (claim.compares and claim.place is None):
        return None
    as_module |= any(_NEED_A_MODULE & step.kwargs.keys() for step in program.plan)
    # The first of the Python values that are noted is the result, and the second the model.
    place = claim.place
    as_module |= bool(place and place.role is Role.PYTHON and place.number // OUTLINE_PARTS == 1)
    writer = _Writer(program, claim, as_module)
    calls = {side.call for side in (runs.reference, runs.tested) if side}
    if WITHOUT_MODE in calls and not writer.model.without_mode:
        if runs.tested.function == MODULE:
            return None
        runs = runs._replace(reference=Side())  # Uncompiled, the helpers use Python's control flow.
    return writer.script(writer.main(runs, no_grad), extras)


def as_operands(program: Program, claim: Claim) -> Program:
    """With every source as an input, if nothing is lost by that. Eager mode treats all alike."""
    if program.code or any(node.layer for node in program.nodes) or sharing.is_used(program):
        return program
    if program.modes or len(program.plan) > 1 or program.plan[0].kwargs:
        return program
    if program.plan[0].name == "train" or (claim.place and claim.place.role is not Role.OUTPUT):
        return program
    program = with_plain_recipes(program, claim.drawn)
    return program._replace(sources=tuple(x._replace(role="input") for x in program.sources))


def _is_supported(program: Program) -> bool:
    if recipes.array_names(program) or any(step.kwargs.get("feed") for step in program.plan):
        return False
    names = module.state(program.code)[2:] + re.findall(r"(?m)^\w+ (\w+)", program.code)
    return not any(map(_OWN_NAMES.fullmatch, names))


def _on_one_line(statement: str) -> str:
    """A dict that has a line for each entry."""
    if not statement.partition("\n")[0].endswith("= {"):
        return statement
    first, *entries, last = (each.strip() for each in statement.split("\n"))
    return first + " ".join(entries).removesuffix(",").replace("'", '"') + last


class _Writer:
    def __init__(self, program: Program, claim: Claim, as_module: bool) -> None:
        drawn = [at for at in claim.drawn if program.sources[at].recipe.name != RANDN]
        self._program = program = with_plain_recipes(program, drawn)
        self._claim = claim
        self.model = model_of(program, claim, as_module)
        self._calls = plan.calls_to_show(program, claim)
        if not claim.place and len(program.plan) == 1 and program.plan[0].name != "train":
            self._calls = self._calls[:1]
        self._operands = {f"x{at}": x for at, x in enumerate(program.sources) if x.role == "input"}
        self._tensors = [name for name, x in self._operands.items() if x.layout != SCALAR]
        self._made: list[str] = []  # The statements that made the inputs, while those still hold.
        self._clones = False
        self._per_call_no_grad = False

    def script(self, main: Sequence[str], extras: Script) -> str:
        definitions = [*self.model.definitions, *extras.definitions]
        code = "\n".join([*extras.imports, *definitions, *main])
        imports = [each for each in extras.imports if _is_needed(each, code, extras.helpers)]
        header = emit.header(self._program, imports, code)
        if re.search(r"\bF\.", code) and "import torch.nn.functional as F" not in header:
            header.insert(header.index("import torch") + 1, "import torch.nn.functional as F")
        helpers = (*emit.HELPERS, *extras.helpers)
        return assembled(self._claim, header, definitions, main, helpers, bool(self._program.code))

    def filled(self, text: str, function: str) -> str:
        names = [
            f"{x}.clone()" if self._clones and x in self._tensors else x for x in self._operands
        ]
        text = text.replace("*example_inputs()", ", ".join(names)).replace(MODULE, function)
        return text.replace("example_inputs()", packed(names))

    def inputs(self, step: int) -> list[str]:
        """The statements that make a step's inputs, but for those that are there already."""
        shared = SharedSources(self._program, spelt)
        sources = steps.step_sources(self._program, self._program.plan[step])
        made = shared.before_inputs(sources)
        if any(x.recipe.name == RANDN and x.recipe.args[1] is None for x in sources):
            made.insert(0, emit.SEED_STATEMENT)
        made += [f"x{at} = {each}" for at, each in shared.inputs(sources).items()]
        before, self._made = self._made, made
        return [each for each in made if each not in before]

    def main(self, runs: Runs, no_grad: bool) -> list[str]:
        claim, program, calls = self._claim, self._program, self._calls
        is_one_call = len(calls) == 1 and not (program.plan[0].kwargs or claim.compares)
        if runs.reference is None and self.model.inline and is_one_call:
            return self._without_a_function(*self.model.inline)
        looks_at_inputs = any(at and at.role is Role.INPUT for at in (claim.place, claim.other))
        self._clones = (
            claim.writes
            and runs.reference is not None
            and not (looks_at_inputs or sharing.is_used(program) or len(calls) > 1)
            and all(side.call == CALL for side in (runs.reference, runs.tested))
            and not any(x.grad or x.layout or recipes.placement(x) for x in self._operands.values())
        )
        text = "\n".join([*self.model.definitions, *runs.tested.setup])
        no_grad |= bool(claim.pipeline) and (
            bool(_MINDS_GRAD_MODE.search(text)) or any(x.grad for x in program.sources)
        )
        is_uniform = not any(x.backward or program.plan[x.step].kwargs for x in calls)
        self._per_call_no_grad = no_grad and not is_uniform

        first = [] if sharing.joins_inputs_to_weights(program) else self.inputs(calls[0].step)
        if runs.after_inputs:
            first += runs.after_inputs
            self._claim = claim = claim._replace(writes=False)
        settings = [each for each in runs.tested.setup if _SETTING.match(each)]
        first = settings + first
        others = [each for each in runs.tested.setup if each not in settings]
        runs = runs._replace(tested=runs.tested._replace(setup=others))
        lines: list[str] = []
        if runs.reference and (claim.compares or len(calls) == 1):
            remark = runs.reference.remark or ("" if claim.compares else "This works.")
            lines += self._side(runs.reference._replace(remark=remark), "expected")
            lines += [""] * (len(lines) > 3)
        lines += self._side(runs.tested, "actual")
        baseline = self._float64(runs)
        lines += baseline
        lines = [block(_NO_GRAD, lines)] if no_grad and is_uniform else lines
        return [*first, *lines, *(self._comparison(runs, bool(baseline)) if claim.compares else ())]

    def _without_a_function(self, statements: list[str], result: str) -> list[str]:
        has_gradients = self._may_have_gradients(0)
        self.model = self.model._replace(definitions=[])
        lines = [*self.inputs(0), *[emit.SEED_STATEMENT] * self._claim.draws, *statements]
        if self._calls[0].backward and has_gradients:
            return lines + self._backward(result)
        return lines + [result] * (not re.fullmatch(r"[\w, ]+|\(\)", result))

    def _side(self, side: Side, name: str) -> list[str]:
        """Its statements, which set `name` if the claim compares."""
        claim, program, calls = self._claim, self._program, self._calls
        function = self.filled(side.function, self.model.new)
        setup = [self.filled(each, self.model.new) for each in side.setup]
        lines = []
        if re.search(r"example_inputs|\bx\d", "".join([side.function, *side.setup])):
            lines += self.inputs(calls[0].step)
        lines += setup
        is_traced = "example_inputs" in "".join([side.function, *side.setup])
        roles = {at.role for at in (claim.place, claim.other) if at}
        has_state = self.model.new == MODULE and bool(roles - {Role.OUTPUT, Role.INPUT})
        if function != FUNCTION and (len(calls) > 1 or has_state or is_traced or self._is_shared):
            variable = "model" if self.model.new == MODULE else "compiled"
            lines += [f"{variable} = {function}"] * (variable != function)
            function = variable
        elif self.model.new == MODULE and program.plan[0].kwargs:
            lines.append(f"model = {function}")
            function = "model"
        if is_traced:
            self._after_a_use()
        call = self.model.without_mode if side.call == WITHOUT_MODE else side.call
        for number, planned in enumerate(calls):
            lines += self.inputs(planned.step)
            statements = self._call(self.filled(call, function), number, side, name)
            if number + 1 == len(calls) and side.remark:
                statements[-1] += f"  # {side.remark}"
            lines += [block(f"with {side.context}:", statements)] if side.context else statements
            self._after_a_use()
        return lines

    @property
    def _is_shared(self) -> bool:
        return sharing.is_used(self._program)

    def _after_a_use(self) -> None:
        """Forgets the inputs, unless the next call may have them as they are."""
        claim, calls = self._claim, self._calls
        overwrites = any(step.kwargs.get("write") for step in self._program.plan)
        gathers_gradients = len(calls) > 1 and any(each.backward for each in calls)
        is_written = (claim.writes and not self._clones) or claim.kind == "aliasing" or overwrites
        is_compared = claim.compares and claim.place and claim.place.role is Role.INPUT
        if is_written or is_compared or gathers_gradients or self._is_shared:
            self._made = []

    def _call(self, call: str, number: int, side: Side, name: str) -> list[str]:
        claim, program, planned = self._claim, self._program, self._calls[number]
        is_last = number + 1 == len(self._calls)
        is_module = self.model.new == MODULE
        lines = ["model.zero_grad()"] * bool(number and planned.backward and is_module)
        lines += [] if planned.continues else emit_calls.preparation(program, planned.step)
        lines += [emit.SEED_STATEMENT] * claim.draws
        compares = claim.compares and is_last
        place = claim.place
        backward = planned.backward and self._may_have_gradients(planned.step)
        if compares and place and place.role is Role.OUTPUT:
            backward = False
        no_grad = self._per_call_no_grad and not planned.backward
        is_kept = bool(claim.other and self._is_overwritten and claim.other.call == number)
        is_read_later = not is_last and program.plan[self._calls[number + 1].step].kwargs.get(
            "write"
        )
        is_read_twice = compares and (claim.other or (backward and self._reads_outputs))
        outputs = call
        if no_grad or emit_calls.contexts(program, planned.step) or is_kept or is_read_later:
            lines.append(
                emit_calls.in_contexts(program, planned.step, f"outputs = {call}", no_grad)
            )
            outputs = "outputs"
        elif is_read_twice and claim.other and self._is_the_result(claim.other):
            return [*lines, f"{name} = {call}", self._write(claim.other, call)]
        elif is_read_twice:
            lines.append(f"outputs = {call}")
            outputs = "outputs"
        if is_kept and claim.other:
            lines.append(f"{name} = {self._tensor(claim.other, outputs)}  # It must stay as it is.")
        if backward:
            lines += self._backward(outputs)
        elif outputs == call and not (compares and self._reads_outputs):
            lines.append(call)
        if planned.rate is not None and not compares and is_module:
            lines.append(f"descend(model.parameters(), rate={planned.rate!r})")
        return lines + (self._result(outputs, side, name) if compares else [])

    def _may_have_gradients(self, step: int) -> bool:
        """`backward()` refuses a result that has none."""
        program = self._program
        kinds = [tensor_types(program)[at] for at in program.returns]
        if kinds and not any(kind is None or dtypes.differentiable(kind.dtype) for kind in kinds):
            return False
        sources = steps.step_sources(program, program.plan[step])
        has_own = re.search(r"grad|nn\.(?!Module)[A-Z]", "\n".join(self.model.definitions))
        return any(map(recipes.wants_grad, sources)) or bool(has_own)

    def _is_the_result(self, other: Place) -> bool:
        """Whether the claim is that the only result overlaps with an input or a weight."""
        is_one = not (self.model.several or self._program.code or self._is_overwritten)
        return is_one and other.role is not Role.OUTPUT

    def _write(self, place: Place, outputs: str) -> str:
        has_grad = self._program.code or any(x.grad for x in self._program.sources)
        written = self._tensor(place, outputs) + ".detach()" * bool(
            has_grad or place.role is Role.STATE
        )
        return f"{written}.fill_(7)  # This changes the result only if the two overlap."

    @property
    def _is_overwritten(self) -> bool:
        place, other = self._claim.place, self._claim.other
        return bool(place and other and other.call < place.call)

    @property
    def _python_value(self) -> str | None:
        """The name of the Python value that the claim is about, if it is about one."""
        place, code = self._claim.place, self._program.code
        if (
            not (code and place)
            or self._claim.other
            or place.role not in (Role.PYTHON, Role.OUTPUT)
        ):
            return None
        return module.state(code)[place.number // OUTLINE_PARTS if place.role is Role.PYTHON else 0]

    @property
    def _reads_outputs(self) -> bool:
        place = self._claim.place
        return bool(place and (place.role is Role.OUTPUT or self._python_value == "outputs"))

    def _compared(self, name: str) -> tuple[str, list[str]]:
        place = self._claim.place
        assert place is not None
        in_numbers = place.role is Role.OUTPUT or bool(place.number % OUTLINE_PARTS)
        return state.compared(name, self._claim.outline, in_numbers)

    def _result(self, outputs: str, side: Side, name: str) -> list[str]:
        place, other = self._claim.place, self._claim.other
        assert place is not None
        if value := self._python_value:
            return [f"{name} = {self._compared(outputs if value == 'outputs' else value)[0]}"]
        if self._is_overwritten:
            return []
        tensor = self._tensor(place, outputs)
        if other:
            return [self._write(other, outputs), f"{name} = {tensor}"]
        if place.role is Role.GRADIENT and name == "expected" and tensor[0] == "x":
            return [f"expected, {tensor} = {tensor}, None"]
        return [f"{name} = {side.read.format(tensor)}"]

    def _tensor(self, place: Place, outputs: str) -> str:
        number, program = place.number, self._program
        if place.role is Role.OUTPUT and program.code and self._claim.outline != "tensor":
            return f"outline({outputs})[1][{number}]"
        if place.role is Role.OUTPUT:
            return f"{outputs}[{number}]" if self.model.several else outputs
        if place.role is Role.STATE:
            return f"[*model.parameters(), *model.buffers()][{number}]"
        if place.role is Role.INPUT:
            return self._tensors[number]
        if number < len(self._tensors):
            return f"{self._tensors[number]}.grad"
        return f"[*model.parameters()][{number - len(self._tensors)}].grad"

    def _backward(self, outputs: str) -> list[str]:
        """A gradient that is compared has the very weights that the oracle judged."""
        program, place = self._program, self._claim.place
        is_plain = not (program.code or program.modes or any(x.layout for x in program.sources))
        if self.model.several and is_plain and not self._claim.compares:
            terms = f"each.sum().real for each in {outputs} if each.requires_grad"
            return [f"sum({terms}).backward()"]
        if self.model.several or (program.code and not self._claim.returns_a_tensor):
            return [f"backward({emit_calls.numbers_in(program, outputs)})"]
        kind = None if program.code else tensor_types(program)[program.returns[0]]
        if program.modes or any(map(steps.changes_types, program.plan)):
            kind = kind and kind._replace(shape=(FEW + 1,))  # Only a run tells its shape.
        is_complex = bool(kind and "complex" in kind.dtype)
        weighted = self._claim.compares and place and place.role is not Role.OUTPUT
        if not weighted or (kind and math.prod(kind.shape) == 1 and not is_complex):
            summed = ".sum()" * (not kind or bool(kind.shape)) + ".real" * is_complex
            return [f"{as_operand(outputs)}{summed}.backward()"]
        if kind and math.prod(kind.shape) <= FEW:
            return [f"{outputs}.backward({cotangent(kind)})"]
        weights = "(torch.arange(outputs.numel()) * 3 % 7 + 1).view_as(outputs) / 4"
        named = [f"outputs = {outputs}"] * (outputs != "outputs")
        return [*named, f"outputs.backward({weights}{' * (1 - 0.5j)' * is_complex})"]

    def _float64(self, runs: Runs) -> list[str]:
        claim, place = self._claim, self._claim.place
        is_output = place and place.role is Role.OUTPUT and len(self._calls) == 1
        if not (runs.float64 and place and is_output) or self._program.modes or claim.draws:
            return []
        if claim.writes and not self._clones:
            return []
        model = f"{MODULE}.double()" if self.model.new == MODULE else FUNCTION
        wide = (
            f"{x}.double()" if x in self._tensors and "float" in each.type.dtype else x
            for x, each in self._operands.items()
        )
        call = f"{model}({', '.join(wide)})"
        return [f"float64 = {self._tensor(place, call)}"]

    def _comparison(self, runs: Runs, has_float64: bool) -> list[str]:
        if value := self._python_value:
            return self._compared(value)[1]
        if self._claim.kind in ("wrong-dtype", "wrong-shape"):
            what = self._claim.kind.removeprefix("wrong-")
            return [f"assert actual.{what} == expected.{what}, (actual.{what}, expected.{what})"]
        shown = "{expected=}\\n{actual=}" + "\\n{float64=}" * has_float64
        close = f"torch.testing.assert_close(actual, expected, equal_nan=True{runs.tolerance})"
        return [*runs.ending, f'print(f"{shown}")', close]


def _is_needed(statement: str, code: str, helpers: Sequence[str]) -> bool:
    """A relation lists the imports of all its helpers, of which a script carries few."""
    if not (helpers and re.fullmatch(r"import \w+", statement)):
        return True
    text = "\n".join([code, *helper_source(code, *emit.HELPERS, *helpers)])
    return (
        f"{statement.removeprefix('import ')}." in text or statement[7:] not in stdlib_module_names
    )
