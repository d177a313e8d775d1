"""A model with a plan of calls, from a graph or from a Python model file."""

import itertools
import linecache
import sys
import types
import weakref
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from neuri.code import module as code
from neuri.errors import UserError
from neuri.graph.program import Call, Program, Source
from neuri.graph.value_steps import own_steps
from neuri.libraries.common import plan, recipes, steps
from neuri.libraries.common.carried import evaluated
from neuri.libraries.common.emit import inputs_function
from neuri.libraries.common.executor import Setup
from neuri.libraries.common.plan import LoadedCall
from neuri.libraries.torch.adapter import allowed, emit, emit_calls
from neuri.libraries.torch.adapter.emit_shared import GLOBAL_PREFIX
from neuri.libraries.torch.adapter.helpers import is_inexact
from neuri.libraries.torch.adapter.leaves import tensors_of
from neuri.libraries.torch.adapter.model_file import ModelFile
from neuri.libraries.torch.adapter.script_file import is_script
from neuri.libraries.torch.adapter.tensors import TensorCache
from neuri.libraries.torch.executor.scripts import Script
from neuri.stages.relation import Relation, Way

# Dynamo remembers which sizes varied by file name, so no two models may share one.
_serial = itertools.count()
_PLAIN = Setup()
_TENSORS = TensorCache()


@dataclass(frozen=True)
class LoadedCase:
    make_model: Callable[[], torch.nn.Module]
    calls: Sequence[LoadedCall]  # The `inputs` of each is a function that makes them anew.
    program: Program | None = None
    way: Setup = _PLAIN  # For one side of a relation: what every run does, besides its own setup.
    outputs_only: bool = False
    script: Script | None = None  # It makes its own models and calls.

    def model(self) -> torch.nn.Module:
        torch.default_generator.manual_seed(recipes.SEED)
        return self.make_model()

    def inputs(self) -> tuple[Any, ...]:
        """New arguments for the first call."""
        return tuple(self.calls[0].inputs())

    @property
    def nodes(self) -> Program | None:
        """The program, if its nodes tell what the model calls. A file or code must be run."""
        return None if self.program is None or self.program.code else self.program

    @property
    def keeps_state(self) -> bool:
        """Whether a run may change more than tensors, so that each needs its own model."""
        if any(call.preparation for call in self.calls):
            return True
        return bool(self.program and self.program.code and code.keeps_state(self.program.code))

    @property
    def backward(self) -> bool:
        return any(call.backward for call in self.calls)


def of_program(program: Program, one_module: bool = False) -> LoadedCase:
    # Only the emitted functions make inputs that share.
    shares = any(each.storage or each.tensor for each in program.sources)
    own = len(program.plan) if shares else own_steps(program)
    if own < len(program.plan) and (problem := allowed.refusal(program)):
        raise UserError(problem)
    # Writing and parsing the value steps' numbers would cost more than their calls do.
    source, names = emit.module_source(program._replace(plan=program.plan[:own])), list[str]()

    def load() -> types.ModuleType:
        names.append(name := f"neuri_model_{next(_serial)}")
        file = f"{name}.py"
        # TorchScript reads the source back.
        linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
        module = sys.modules[name] = types.ModuleType(name)
        exec(compile(source, file, "exec"), vars(module))
        return module

    module = load()

    def loaded(call: plan.PlannedCall) -> LoadedCall:
        contexts = tuple(emit_calls.contexts(program, call.step))
        if call.step >= own:
            inputs = _with_values(program, program.plan[call.step], module.example_inputs)
            return LoadedCall(inputs, call.backward, contexts=contexts, reuses_code=True)
        inputs = getattr(module, inputs_function(program, call.step))
        statements = [] if call.continues else emit_calls.preparation(program, call.step)
        return LoadedCall(inputs, call.backward, call.rate, "\n".join(statements), contexts)

    calls = [loaded(call) for call in plan.calls(program)]
    # A run may leave state in the code's classes and default arguments.
    anew = not one_module and program.code and code.keeps_state(program.code)

    def make_model() -> Any:
        home = load() if anew else module
        model = home.Model()
        # The inputs come from the first module, and must share with this model's weights.
        vars(module).update({k: v for k, v in vars(home).items() if k.startswith(GLOBAL_PREFIX)})
        return model

    weakref.finalize(make_model, _forget, names)
    return LoadedCase(make_model, calls, program)


def _with_values(program: Program, step: Call, declared: Callable[[], Any]) -> Callable[[], Any]:
    """What makes the inputs of a value step."""
    pairs = zip(program.sources, steps.step_sources(program, step), strict=True)
    inputs = [None if new == old else new for old, new in pairs if old.role == "input"]

    def made(source: Source) -> torch.Tensor:
        return _TENSORS.dense(source).requires_grad_(recipes.wants_grad(source))

    def make() -> list[Any]:
        kept = inputs if all(inputs) else declared()
        return [made(new) if new else old for new, old in zip(inputs, kept, strict=True)]

    return make


def in_way(case: LoadedCase, relation: Relation, way: Way) -> LoadedCase:
    if way.is_plain and not relation.outputs_only:
        return case
    modules = relation.helpers
    setup = Setup(
        evaluated(f"lambda model: {way.wrap.format('model')}", modules) if way.wrap else None,
        evaluated(f"lambda: {way.context}", modules) if way.context else nullcontext,
        convert=evaluated(way.convert, modules) if way.convert else None,
    )
    calls = [LoadedCall(case.calls[0].inputs, False)] if relation.outputs_only else case.calls
    calls = calls[:1] if relation.one_call else calls
    model = of_program(way.program) if way.program else case
    return replace(model, calls=calls, way=setup, outputs_only=relation.outputs_only)


def _forget(names: list[str]) -> None:
    for name in names:
        sys.modules.pop(name, None)
        linecache.cache.pop(f"{name}.py", None)


def of_file(path: Path, backward: bool, call: int | None = None) -> LoadedCase:
    """With a `call`, the case is just that call of a script."""
    if is_script(path):
        script = Script(path)
        if call is None:
            return LoadedCase(torch.nn.Module, [], script=script)
        calls = [LoadedCall(lambda: script.call(call)[1], backward)] * plan.LEAST_CALLS
        return LoadedCase(lambda: script.call(call)[0], calls)
    file, used = ModelFile(path), False

    def make_model() -> torch.nn.Module:
        nonlocal used
        if used:  # A run may leave state in the file's globals, classes and closures.
            file.run_again()
        used = True
        made = file.model()
        return made if isinstance(made, torch.nn.Module) else _Function(made)

    inputs: Callable[[], Any] = file.inputs
    if backward:
        inputs = partial(_with_gradients, inputs, _written(make_model, inputs))
    return LoadedCase(make_model, [LoadedCall(inputs, backward)] * plan.FILE_CALLS)


class _Function(torch.nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Any) -> Any:
        return self.function(*inputs)


def _written(make_model: Callable[[], Any], make_inputs: Callable[[], Any]) -> set[int]:
    """The inputs that the model writes to, which therefore cannot ask for a gradient."""
    model = make_model()
    try:
        inputs = make_inputs()
        versions = [each._version for each in tensors_of(inputs)]
        with torch.no_grad():
            model(*inputs)
    except Exception:
        return set()  # The reference run will meet the same error, and report it.
    return {i for i, each in enumerate(tensors_of(inputs)) if each._version != versions[i]}


def _with_gradients(make_inputs: Callable[[], Any], written: set[int]) -> Any:
    inputs = make_inputs()
    for number, tensor in enumerate(tensors_of(inputs)):
        if is_inexact(tensor) and number not in written:
            tensor.requires_grad_()
    return inputs
