"""Runs a program's plan in eager PyTorch, by calling its operators directly."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch._functorch.pyfunctorch import temporarily_clear_interpreter_stack

from neuri.errors import UserError
from neuri.graph.outcome import VALID, Outcome, Result
from neuri.graph.program import Call, Node, Program, Source
from neuri.graph.uses import used_tensors
from neuri.libraries.common import recipes
from neuri.libraries.common.recipes import MAX_ELEMENTS
from neuri.libraries.torch.adapter import calls, control, helpers, kinds, modes, tensors
from neuri.libraries.torch.data import errors


class _Stop(Exception):
    """Ends a run that is not valid."""

    def __init__(self, result: Result) -> None:
        self.result = result


class _OurError(BaseException):
    """Carries an error of ours out through a mode, whose own errors are the library's."""


def _guarded(function: Callable[..., Any], *args: Any) -> Any:
    """Calls a function whose exceptions are the library's."""
    try:
        return function(*args)
    except (_Stop, UserError):
        raise
    except Exception as error:
        raise _Stop(errors.EAGER.result(error)) from None


class Execution:
    """One run of a plan. Weights and layers last for all its steps."""

    def __init__(self, program: Program, cache: tensors.TensorCache) -> None:
        self.program = program
        self.values: list[Any] = []  # Every tensor of the latest call, by number.
        self.layers: dict[int, torch.nn.Module] = {}
        self.observed: list[list[tuple[torch.dtype | None, torch.Size]]] | None = None
        self.results: Sequence[Tensor] = ()
        self._cache = cache
        self._weights: dict[int, Tensor] = {}
        self._parameters: list[Tensor] = []

    def step(self, step: Call) -> None:
        if step.name not in ("forward", "backward", "train"):
            raise UserError(f"there is no step {step.name}")
        sources = recipes.step_sources(self.program, step)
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
        # An array is as large as its owner meant it to be.
        if tensors.footprint(source) > MAX_ELEMENTS and source.recipe.name != "file":
            raise _Stop(Result(Outcome.UNSUPPORTED, "a source is too large to test"))
        tensor = self._cache.dense(source)
        if source.layout:
            tensor = _guarded(tensors.with_layout, tensor, source.layout)
        if source.grad and recipes.wants_grad(source):
            _guarded(tensor.requires_grad_)
        if source.role != "input" and recipes.role(source) == "weight":
            self._weights[index] = tensor
            if tensor.requires_grad:
                self._parameters.append(tensor)
        return tensor

    def _forward(self, sources: Sequence[Source]) -> None:
        values = [self._source(index, each) for index, each in enumerate(sources)]
        torch.default_generator.manual_seed(recipes.SEED)
        run = self._run_under_modes if self.program.modes else self._run_nodes
        self.results = run(sources, values)

    def _run_under_modes(self, sources: Sequence[Source], values: list[Any]) -> Any:
        places = [index for index, each in enumerate(sources) if each.role == "input"]

        def body(*inputs: Tensor) -> tuple[Tensor, ...]:
            given = dict(zip(places, inputs, strict=True))
            try:
                return self._run_nodes(sources, [given.get(*each) for each in enumerate(values)])
            except _Stop:
                raise
            except Exception as error:
                raise _OurError(error) from None

        function = body
        for mode in reversed(self.program.modes):
            if problem := kinds.mode_refusal(mode):
                raise UserError(problem)
            options = calls.substitute_keywords(mode.kwargs, ())
            wrap = getattr(modes, mode.name, None) or getattr(control, mode.name)
            function = wrap(function, *mode.args, **options)
        try:
            return _guarded(function, *(values[index] for index in places))
        except _OurError as carrier:
            raise carrier.args[0] from None

    def _run_nodes(self, sources: Sequence[Source], values: list[Any]) -> tuple[Tensor, ...]:
        self.values = values
        observed = []
        for index, node in enumerate(self.program.nodes):
            function = calls.resolve(node.api)
            args = calls.substitute(node.args, values)
            kwargs = node.kwargs and calls.substitute_keywords(node.kwargs, values)
            layer = node.layer and layer_arguments(node, values)
            try:
                if layer:
                    function = self._layer(index, function, layer, args, kwargs)
                result = calls.invoke(function, args, kwargs)
            except Exception as error:
                raise _Stop(errors.EAGER.result(error, index)) from None
            # Types are noted now, because a later node may change a shape in place.
            if type(result) is Tensor and len(node.outputs) == 1:
                observed.append([_type_of(result, index)])
                values.append(result)
                continue
            outputs = helpers.tensors(result)
            observed.append([_type_of(output, index) for output in outputs])
            if len(outputs) != len(node.outputs):
                outputs = self._as_declared(index, outputs)
            values += outputs
        if self.observed is None or sources is self.program.sources:
            self.observed = observed
        return tuple([values[index] for index in self.program.returns])

    def _layer(self, index: int, kind: Any, layer: Any, args: Any, kwargs: Any) -> torch.nn.Module:
        layer_args, layer_kwargs, state = layer
        built = self.layers.get(index)
        if built is None:
            # A tensor given to the constructor belongs to one call, and so does that layer.
            if helpers.tensors([*layer_args, *layer_kwargs.values()]):
                built = helpers.in_dtype_of(
                    kind(*layer_args, **layer_kwargs), args, *kwargs.values()
                )
            else:
                with _outside_modes() if self.program.modes else nullcontext():
                    built = self.layers[index] = calls.build_layer(kind, layer_args, layer_kwargs)
                    calls.fit_layer(built, args, kwargs)
                self._parameters += built.parameters()
        calls.bind(built, state)
        return built

    def _as_declared(self, index: int, outputs: list[Any]) -> list[Any]:
        """As many outputs as the node names. One may be missing, if nothing reads it."""
        declared = len(self.program.nodes[index].outputs)
        missing = range(len(self.values) + len(outputs), len(self.values) + declared)
        if missing and not used_tensors(self.program).isdisjoint(missing):
            message = f"the call returned {len(outputs)} tensors, and the graph needs more"
            raise _Stop(Result(Outcome.INVALID, message, index))
        return outputs[:declared] + [None] * len(missing)

    def _backward(self) -> None:
        """Does what `helpers.backward` does, keeping our errors apart from the library's."""
        outputs = [_guarded(each.to_dense) for each in self.results if each.requires_grad]
        if outputs:
            cotangents = [self._cache.cotangent(output) for output in outputs]
            _guarded(torch.autograd.backward, outputs, cotangents)


def _type_of(output: Tensor, node: int) -> tuple[torch.dtype | None, torch.Size]:
    if output.is_nested or type(elements := math.prod(shape := output.shape)) is not int:
        return None, ()  # It has no shape, or a symbol in it.
    if (elements or recipes.volume(shape)) > MAX_ELEMENTS:
        raise _Stop(Result(Outcome.UNSUPPORTED, "an output is too large to test", node))
    return output.dtype, shape


@contextmanager
def _outside_modes() -> Iterator[None]:
    """A script builds its layers before it calls the model."""
    with temporarily_clear_interpreter_stack(), torch.inference_mode(False):
        yield


def layer_arguments(node: Node, values: Sequence[Any]) -> tuple[Any, Any, Any]:
    assert node.layer is not None
    args, kwargs, state = node.layer
    return (
        calls.substitute(args, values),
        calls.substitute_keywords(kwargs, values),
        calls.substitute_keywords(state, values),
    )


def execute(program: Program, cache: tensors.TensorCache) -> tuple[Result, Execution]:
    execution = Execution(program, cache)
    try:
        for step in program.plan:
            execution.step(step)
    except _Stop as stop:
        return stop.result, execution
    return VALID, execution
