"""Runs a plan on this process's backend, and notes every activation, loss, gradient and weight.

Each use of a tensor goes through a *tap*: a tensor of zeros is added to it. The gradient of the
zeros is then the gradient that this one reader sends back, on any backend and under any compiler.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import keras
import numpy as np

from neuri.graph.program import Call, Program, Source, TensorType
from neuri.libraries.common.source_arrays import values_of
from neuri.libraries.common.steps import input_keywords, step_sources
from neuri.libraries.keras.adapter import helpers, network, plan
from neuri.libraries.keras.executor import standalone
from neuri.libraries.keras.executor.compilers import compiled
from neuri.libraries.keras.executor.failures import failure
from neuri.libraries.keras.executor.precision import widened
from neuri.libraries.keras.executor.steps import Steps, Weight, loss_api, node_api, optimizer_api
from neuri.stages.observation import (
    Array,
    Failure,
    Observation,
    Phase,
    Place,
    Role,
    Run,
    TracedStep,
    Value,
)

Types = list[TensorType | None]
Seen = dict[tuple[Role, int], Any]


@dataclass(frozen=True)
class LoadedCase:
    program: Program
    voter: str | None = None  # None is one inference call, of which only the results are seen.
    quick: bool = True
    wide: bool = False  # In float64, from the same rounded inputs.
    # What the taps add in place of zeros, by call and edge.
    noise: Mapping[tuple[int, int], Array] = field(default_factory=dict)


class _Mistyped(BaseException):
    """A node returns another type than the graph states. Keras would wrap an Exception."""


def trace(case: LoadedCase) -> Run:
    try:
        run = _Tracer(case, trust_types=True).run()
    except _Mistyped:
        run = _Tracer(case, trust_types=False).run()
    if isinstance(run, Failure) and not run.call and run.step and run.step.node:
        return replace(run, before=_before(case, run.step.node))
    return run


def _before(case: LoadedCase, node: int) -> Observation | None:
    """The forward steps up to a node that raises, perhaps because an earlier one is wrong."""
    program = case.program
    head = program._replace(nodes=program.nodes[:node], returns=(), plan=program.plan[:1])
    if head.plan[0].name == "train":
        kwargs = input_keywords(head.plan[0])
        head = head._replace(plan=(Call("backward", (), kwargs),))
    run = trace(replace(case, program=head))
    if isinstance(run, Failure):
        return None
    return replace(run, steps=run.steps[:node])


def value_of(tensor: Any) -> Value:
    return Value(keras.backend.standardize_dtype(tensor.dtype), standalone.to_numpy(tensor))


class _Tracer:
    def __init__(self, case: LoadedCase, trust_types: bool) -> None:
        self._case = case
        self._program = widened(case.program) if case.wide else case.program
        self._trust_types = trust_types
        self._network = network.Network(self._program)
        self._edges = plan.edges(self._program)
        self._observation = Observation()
        self._doing: TracedStep | None = None

    def run(self) -> Run:
        functions: dict[int, Callable[[int], None]] = {}
        for number, call in enumerate(plan.calls(self._program)):
            try:
                if call.step not in functions:
                    functions[call.step] = self._prepared(call)
                functions[call.step](number)
            except MemoryError:
                raise
            except Exception as error:
                return failure(error, number, self._doing)
        return self._observation

    def _begin_node(self, index: int) -> None:
        self._doing = TracedStep(Phase.FORWARD, node_api(self._program.nodes[index]), index)

    def _types(self, sources: Sequence[Source]) -> Types:
        """Of every tensor. The layers are built for them, as they cannot be under a compiler."""
        types: Types = [source.type for source in sources]
        trusted = self._trust_types and sources is self._program.sources
        for index, node in enumerate(self._program.nodes):
            self._begin_node(index)
            blanks = [
                kind and np.broadcast_to(np.zeros((), kind.dtype), kind.shape) for kind in types
            ]
            if layer := self._network.layer(index):
                with network.without_initialisers():
                    helpers.seeded(layer, *helpers.shape_of(network.substitute(node.args, blanks)))
            stated = trusted and None not in node.outputs
            found = node.outputs if stated else self._returned(index, blanks)
            types += [*found, *[None] * len(node.outputs)][: len(node.outputs)]
        return types

    def _returned(self, index: int, blanks: Sequence[Any]) -> Types:
        def call(values: Sequence[Any]) -> list[Any]:
            with keras.StatelessScope():
                return self._network.call_node(index, values, training=False)

        values = [None if each is None else helpers.tensor(np.array(each)) for each in blanks]
        if keras.backend.backend() == "jax":
            import jax

            return list(map(network.tensor_type, jax.eval_shape(call, values)))
        return list(map(network.tensor_type, call(values)))

    def _prepared(self, call: plan.PlannedCall) -> Callable[[int], None]:
        """A function that makes this call, and notes it under the number that it is given."""
        sources = step_sources(self._program, self._program.plan[call.step])
        given = self._case.program
        given_sources = step_sources(given, given.plan[call.step])
        types = self._types(sources)
        floats = {
            number: kind
            for number, edge in enumerate(self._edges)
            if (kind := types[edge.tensor]) and plan.has_gradient(kind)
        }
        taps = floats if call.loss or self._case.noise else {}
        owned = [(n, w) for n, layer in self._network.layers.items() for w in layer.weights]
        weights = [weight for _, weight in owned]
        trainable = [weight for weight in weights if weight.trainable]
        variables, optimizer = list(weights), None
        if call.update and trainable:
            self._doing = TracedStep(Phase.UPDATE, optimizer_api(call))
            with network.without_initialisers():
                optimizer = getattr(keras.optimizers, call.update.optimizer)(call.update.rate)
                optimizer.build(trainable)
            variables += optimizer.variables

        def objective(inputs: Sequence[Any]) -> tuple[Any, list[Any]]:
            tapped = dict(zip(taps, inputs[len(sources) :], strict=True))
            seen = self._forward(call, types, inputs[: len(sources)], tapped)
            keys[:] = seen
            losses = [each for (role, _), each in seen.items() if role in (Role.LOSS, Role.PENALTY)]
            self._doing = TracedStep(Phase.BACKWARD, "") if call.loss else None
            return sum(losses), list(seen.values())

        def step(inputs: Sequence[Any]) -> list[Any]:
            if not call.loss or all(self._edges[each].reader is not None for each in taps):
                return objective(inputs)[1]
            watched = range(len(sources), len(inputs))
            shown, leaving, gradients = standalone.differentiate(
                objective, inputs, watched, weights
            )
            numbers = [len(self._edges) + n for n, each in enumerate(weights) if each.trainable]
            keys.extend((Role.GRADIENT, number) for number in [*taps, *numbers])
            dense = [keras.ops.convert_to_tensor(each, sparse=False) for each in gradients]
            if optimizer:
                self._doing = TracedStep(Phase.UPDATE, optimizer_api(call))
                optimizer.apply(gradients, trainable)
            self._doing = None
            return [*shown, *leaving, *dense]

        keys: list[tuple[Role, int]] = []  # Of what `step` returns. Compilers pass only tensors.
        function = compiled(step, variables, self._case.voter, self._case.quick)
        described = [Weight(node, w.name, w.trainable, w.dtype) for node, w in owned]

        def run(number: int) -> None:
            noise = self._case.noise
            arrays = [
                values_of(given).astype(source.type.dtype)
                for given, source in zip(given_sources, sources, strict=True)
            ]
            for edge, (dtype, shape) in taps.items():
                arrays.append(np.asarray(noise.get((number, edge), np.zeros(shape)), dtype))
            inputs = list(map(helpers.tensor, arrays))
            results = function(inputs)
            seen = dict(zip(keys, results, strict=True))
            seen |= {(Role.ACTIVATION, n): each for n, each in enumerate(inputs[: len(sources)])}
            seen |= {(Role.STATE, n): weight.value for n, weight in enumerate(weights)}
            for key, tensor in seen.items():
                self._observation.values[Place(number, *key)] = value_of(tensor)
            self._observation.steps += Steps(self._program, described, number).of(call)

        return run

    def _forward(
        self, call: plan.PlannedCall, types: Types, sources: Sequence[Any], taps: Mapping[int, Any]
    ) -> Seen:
        seen: Seen = {}
        values = list(sources)

        def read_by(reader: int | None) -> list[Any]:
            tapped = list(values)
            for number, tap in taps.items():
                if self._edges[number].reader == reader:
                    tensor = self._edges[number].tensor
                    tapped[tensor] = _tapped(values[tensor], tap)
            return tapped

        for index, node in enumerate(self._program.nodes):
            self._begin_node(index)
            outputs = self._network.call_node(index, read_by(index), call.loss is not None)
            for output in [*outputs, *[None] * len(node.outputs)][: len(node.outputs)]:
                kind = None if output is None else network.tensor_type(output)
                if kind != types[len(values)] and self._trust_types:
                    raise _Mistyped
                if output is not None:
                    seen[Role.ACTIVATION, len(values)] = output
                values.append(output)
            if call.loss and node.layer and (penalties := self._network.layers[index].losses):
                parts = [keras.ops.sum(keras.ops.cast(each, "float32")) for each in penalties]
                seen[Role.PENALTY, index] = sum(parts)
        if call.loss:
            self._doing = TracedStep(Phase.LOSS, loss_api(call))
            results, loss = read_by(None), getattr(keras.losses, call.loss)()
            for number in taps:
                if self._edges[number].reader is None:
                    result = results[self._edges[number].tensor]
                    truth = standalone.labels(plan.LABELS[call.loss], result.shape)
                    seen[Role.LOSS, number] = loss(truth, result)
        return seen


def _tapped(tensor: Any, tap: Any) -> Any:
    result = network.invoke(operator.add, tensor, tap)
    masking = keras.src.backend.common.masking
    masking.set_keras_mask(result, masking.get_keras_mask(tensor))
    return result
