"""Runs graphs in eager PyTorch, by calling their operators directly."""

import importlib
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

# The backward pass imports this on first use, which would cost every forked worker a second.
import torch.fx.experimental.symbolic_shapes
from torch import Tensor
from torch._functorch.pyfunctorch import temporarily_clear_interpreter_stack

from neuri._core import Interpreter
from neuri.errors import UserError
from neuri.graph import Graph
from neuri.graph.outcome import VALID, Outcome, Result
from neuri.graph.program import Call, Node, Program, Source, TensorType
from neuri.libraries.common import execution, recipes, sharing, steps
from neuri.libraries.common.execution import EagerBackend, Execution, Stop, under_modes
from neuri.libraries.common.executor import Setup
from neuri.libraries.torch.adapter import (
    allowed,
    calls,
    control,
    custom,
    helpers,
    kinds,
    lapack,
    modes,
    tensors,
)
from neuri.libraries.torch.adapter.shared import SharedTensors
from neuri.libraries.torch.aliasing.programs import TorchAliasPrograms
from neuri.libraries.torch.data import errors
from neuri.libraries.torch.executor import loading
from neuri.libraries.torch.executor.observe import observe
from neuri.libraries.torch.importer.proof import import_model
from neuri.stages.errors import raise_if_ours
from neuri.stages.observation import Failure

_RUNNERS = ("calls", "helpers", "shared", "tensors")
_OUR_MODULES = (__name__, *(f"{__package__}.adapter.{name}" for name in _RUNNERS))
_CONVERTERS = ("blocked", "uncoalesced", "quantised", "per_channel", "nested")
# Our functions that do nothing but pass the graph's arguments to the library.
_LIBRARY_CALLS = {"invoke", "build_layer", "bind", "_absent", *_CONVERTERS}


class _OurError(BaseException):
    """Carries an error of ours out of a mode, where an `Exception` would count as PyTorch's."""


def _guarded(function: Callable[..., Any], *args: Any) -> Any:
    """Calls a function whose exceptions are the library's."""
    try:
        return function(*args)
    except UserError:
        raise
    except Exception as error:
        raise Stop(errors.EAGER.result(error)) from None


class TorchExecution(Execution):
    """Weights and layers last for all the steps of the plan."""

    def __init__(self, graph: Graph, cache: tensors.TensorCache, interpreter: Interpreter) -> None:
        self._graph = graph
        self._runs_once = graph.runs_once
        self._cache = cache
        self._interpreter = interpreter
        self._layers: dict[int, torch.nn.Module] = {}
        self._weights: dict[int, Tensor] = {}
        self._parameters: list[Tensor] = []
        self._labelled: dict[int, Tensor] | None = None  # The present call's sources with labels.

    @cached_property
    def program(self) -> Program:  # type: ignore[override]
        return self._graph.program()

    @cached_property
    def results(self) -> Sequence[Any]:  # type: ignore[override]
        """Those of a graph that runs once. A `step` sets its own."""
        has_run = self.values and len(self.observed) == len(self._graph)
        return [self.values[index] for index in self.program.returns] if has_run else ()

    def run(self) -> Result:
        """Most graphs run once, and making their `program` would cost as much as a node."""
        if not self._runs_once:
            return super().run()
        try:
            sources = self._interpreter.sources(self._graph, self._source)
            torch.default_generator.manual_seed(recipes.SEED)
            self.run_nodes(sources)
        except Stop as stop:
            return stop.result
        return VALID

    def step(self, step: Call, sources: Sequence[Source]) -> None:
        updates, rate = recipes.training(step) if step.name == "train" else (1, None)
        for _ in range(updates):
            if step.name != "forward":
                for parameter in self._parameters:
                    parameter.grad = None
            self._forward(sources)
            if step.name != "forward":
                self._backward()
            if rate is not None:
                _guarded(helpers.descend, self._parameters, rate)

    def _source(self, index: int, source: Source) -> Tensor:
        if index in self._weights:
            return self._weights[index]
        execution.check_source(source, tensors.footprint(source))
        if source.storage or source.tensor:
            tensor = (self._labelled or self._share(self.program.sources))[index]
        else:
            tensor = self._cache.dense(source)
        if source.layout:
            tensor = _guarded(tensors.with_layout, tensor, source.layout)
        if source.grad and recipes.wants_grad(source):
            _guarded(tensor.requires_grad_)
        if source.role != "input" and recipes.role(source) == "weight":
            self._weights[index] = tensor
            if tensor.requires_grad and not any(tensor is each for each in self._parameters):
                self._parameters.append(tensor)
        return tensor

    @cached_property
    def _shared(self) -> SharedTensors:
        for step in self.program.plan:
            for source in steps.step_sources(self.program, step):
                execution.check_source(source, tensors.footprint(source))
        return SharedTensors(self.program, self._cache)

    def _share(self, sources: Sequence[Source]) -> dict[int, Tensor]:
        self._labelled = self._shared.labelled(sources)
        return self._labelled

    def _forward(self, sources: Sequence[Source]) -> None:
        if sharing.has_labels(sources):
            self._share(sources)
        values = [self._source(index, each) for index, each in enumerate(sources)]
        torch.default_generator.manual_seed(recipes.SEED)
        if not self.program.modes:
            values = self.run_nodes(values)
            self.results = [values[index] for index in self.program.returns]
            return
        try:
            self.results = _guarded(under_modes, self.program, values, self._run_in_mode, _wrap)
        except _OurError as carrier:
            raise carrier.args[0] from None

    def _run_in_mode(self, sources: list[Any]) -> list[Any]:
        try:
            return self.run_nodes(sources)
        except Exception as error:
            raise _OurError(error) from None

    def run_nodes(self, sources: Sequence[Any]) -> list[Any]:
        self.values = values = list(sources)
        observed: list[Any] = []
        error = self._interpreter.call_nodes(self._graph, values, observed, calls.invoke, self)
        if error is not None:
            raise Stop(errors.EAGER.result(error, len(observed)))
        if self._as_stated or not self.observed:
            self.observed = observed
        return values

    def outputs(self, index: int, result: Any, declared: int) -> tuple[list[Any], list[Any]]:
        outputs = helpers.tensors(result)
        types = [_type_of(output, index) for output in outputs]
        return outputs if len(outputs) == declared else self._fit(index, outputs), types

    def layer(self, index: int, kind: Any, layer: Any, args: Any, kwargs: Any) -> torch.nn.Module:
        layer_args, layer_kwargs, state, takes_tensors = layer
        built = self._layers.get(index)
        if takes_tensors:  # They belong to one call, and so does the layer.
            built = helpers.in_dtype_of(kind(*layer_args, **layer_kwargs), args, *kwargs.values())
        elif built is None:
            with nullcontext() if self._runs_once or not self.program.modes else _outside_modes():
                built = self._layers[index] = calls.build_layer(kind, layer_args, layer_kwargs)
                calls.fit_layer(built, args, kwargs)
            if not self._runs_once:
                self._parameters += built.parameters()
        if state:
            calls.bind(built, state)
        return built

    def _backward(self) -> None:
        """Does what `helpers.backward` does, keeping our errors apart from the library's."""
        results = helpers.tensors(self.results)  # Without scalar inputs that are returned.
        outputs = [_guarded(each.to_dense) for each in results if each.requires_grad]
        if any(each.is_quantized for each in outputs):
            raise Stop(Result(Outcome.UNSUPPORTED, "a quantised result has no gradient"))
        if outputs:
            cotangents = [self._cache.cotangent(output) for output in outputs]
            _guarded(torch.autograd.backward, outputs, cotangents)


def _type_of(output: Tensor, node: int) -> tuple[torch.dtype, torch.Size] | None:
    """In PyTorch's own types, which is quicker. `observed_types` converts them on demand."""
    if output.is_nested or type(elements := math.prod(shape := output.shape)) is not int:
        return None  # It has no shape, or a symbol in it.
    if (elements or recipes.volume(shape)) > recipes.MAX_ELEMENTS:
        raise execution.too_large(node)
    return output.dtype, shape


def _wrap(mode: Call, function: Callable[..., Any]) -> Any:
    if problem := kinds.mode_refusal(mode):
        raise UserError(problem)
    wrap = getattr(modes, mode.name, None) or getattr(control, mode.name)
    return wrap(function, *mode.args, **calls.substitute_keywords(mode.kwargs, ()))


@contextmanager
def _outside_modes() -> Iterator[None]:
    """Suspends the modes, since a script builds its layers before it calls the model."""
    with temporarily_clear_interpreter_stack(), torch.inference_mode(False):
        yield


def _run_as_script(program: Program) -> Result:
    """For what only the emitted Python can do: code, and the circumstances of a call."""
    if problem := allowed.refusal(program):
        raise UserError(problem)
    for source in (each for step in program.plan for each in steps.step_sources(program, step)):
        if tensors.footprint(source) > recipes.MAX_ELEMENTS:
            return Result(Outcome.UNSUPPORTED, "a source is too large to test")
    run = observe(loading.of_program(program), Setup())
    if isinstance(run, Failure):
        return Result(Outcome.FAULT if run.internal else Outcome.INVALID, run.message)
    return VALID


class TorchBackend(EagerBackend):
    describe = staticmethod(tensors.describe)
    lacks = staticmethod(calls.is_absent)

    def __init__(self, cache: tensors.TensorCache | None = None) -> None:
        torch.set_num_threads(1)
        warnings.simplefilter("ignore")
        for file in custom.files():
            custom.load(file)
        self._cache = cache or tensors.TensorCache()
        self._interpreter = Interpreter(
            lapack.resolve, calls.constant, self._cache.copier, Tensor, recipes.MAX_ELEMENTS
        )

    def preload(self) -> None:
        # Operators written in Python, modes and layouts import these on first use.
        for name in ("_dynamo", "_decomp.decompositions_for_jvp", "nested._internal.ops"):
            importlib.import_module(f"torch.{name}")

    def is_documented(self, api: str) -> bool:
        if api.endswith("__") or api in allowed.PROPERTIES or api in custom.operators():
            return True
        # `torch.relu_` has no text of its own, and is described as `torch.nn.functional.relu`.
        name = api.rpartition(".")[2].removesuffix("_")
        twins = (getattr(home, name, None) for home in (torch, Tensor, torch.nn.functional))
        spellings = [calls.resolve(api), *filter(callable, twins)]
        return not api.startswith("torch.ops.") and any(each.__doc__ for each in spellings)

    def has_defined_results(self, api: str) -> bool:
        # Optimisers rely on the foreach operators, which check their arguments.
        return self.is_documented(api) or "._foreach_" in api

    def tensor(self, source: Source) -> Tensor:
        tensor = self._cache.dense(source)
        if source.layout:
            tensor = tensors.with_layout(tensor, source.layout)
        return tensor.requires_grad_() if recipes.wants_grad(source) else tensor

    def sources(self, program: Program) -> list[Tensor]:
        shared = SharedTensors(program, self._cache).labelled(program.sources)
        return [shared[i] if i in shared else self.tensor(x) for i, x in enumerate(program.sources)]

    def alias_programs(self) -> TorchAliasPrograms:
        return TorchAliasPrograms(self._cache)

    def call(self, node: Node, values: Sequence[Any]) -> list[Tensor]:
        function = calls.resolve(node.api)
        args = calls.substitute(node.args, values)
        kwargs = node.kwargs and calls.substitute_keywords(node.kwargs, values)
        if node.layer:
            layer_args, layer_kwargs, state = calls.layer_arguments(node.layer, values)
            function = calls.build_layer(function, layer_args, layer_kwargs)
            calls.fit_layer(function, args, kwargs)
            calls.bind(function, state)
        return helpers.tensors(calls.invoke(function, args, kwargs))

    def classify(self, error: BaseException) -> Result:
        """Raises the error again if it is ours."""
        raise_if_ours(error, _OUR_MODULES, _LIBRARY_CALLS)
        return errors.EAGER.result(error)

    def execution(self, program: Program) -> TorchExecution:
        return TorchExecution(Graph(program), self._cache, self._interpreter)

    def run(self, graph: Graph) -> Result:
        if graph.has_code:
            self._observed = ()
            return _run_as_script(graph.program())
        if not graph.runs_once and steps.has_circumstances(program := graph.program()):
            first = Call("forward", (), steps.input_keywords(program.plan[0]))
            result = self._finish(self.execution(program._replace(plan=(first,))))  # For the types.
            return _run_as_script(program) if result is VALID else result
        return self._finish(TorchExecution(graph, self._cache, self._interpreter))

    def observed_types(self) -> list[list[TensorType | None]]:
        return [[each and tensors.tensor_type(*each) for each in node] for node in self._observed]

    def import_model(self, path: Path, folder: Path) -> tuple[Graph, list[str]]:
        return import_model(self, path, folder)
