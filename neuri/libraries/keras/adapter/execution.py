"""Runs a program's plan on this process's backend, by calling its layers directly."""

from collections.abc import Sequence
from typing import Any

import keras

from neuri.graph.outcome import VALID, Outcome, Result
from neuri.graph.program import Call, Program, Source, TensorType
from neuri.graph.uses import used_tensors
from neuri.libraries.common import recipes
from neuri.libraries.common.sources import values_of
from neuri.libraries.keras.adapter import allowed, helpers, network
from neuri.libraries.keras.data import errors
from neuri.stages.errors import raise_if_ours

# Our functions that do nothing but hand the graph's arguments to the library.
_LIBRARY_CALLS = frozenset(
    {"invoke", "absent", "seeded", "tensor", "objective", "backward", "descend"}
)
_NO_TENSORS_OF = frozenset({"complex32", "float8_e4m3fn", "float8_e5m2"})


class _Stop(BaseException):
    """Ends a run that is not valid. Keras would wrap an Exception."""

    def __init__(self, result: Result) -> None:
        self.result = result


def classify(error: BaseException, node: int | None = None) -> Result:
    """Raises the error again if it is ours."""
    raise_if_ours(error, "neuri.", _LIBRARY_CALLS)
    return errors.BACKENDS.result(error, node, errors.tidy)


def source_tensor(source: Source) -> Any:
    if source.type.dtype in _NO_TENSORS_OF:
        network.absent(source.type.dtype)
    return helpers.tensor(values_of(source))


class Execution(network.Network):
    """One run of a plan. The layers last for all its steps."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.results: list[Any] = []  # Of the first call in the latest step.
        self.gradients: list[Any] = []  # Of the latest backward pass.
        self.observed: dict[int, list[TensorType | None]] = {}
        self._as_stated = True  # Whether the current step has the graph's own shapes.

    def step(self, step: Call) -> None:
        sources = recipes.step_sources(self.program, step)
        self._as_stated = sources is self.program.sources
        for source in sources:
            # An array is as large as its owner meant it to be.
            if _too_large(source.type) and source.recipe.name != "file":
                raise _Stop(Result(Outcome.UNSUPPORTED, "a source is too large to test"))
        inputs = [source_tensor(source) for source in sources]
        self.results = []
        if step.name == "forward":
            self(inputs)
            return
        watched = [index for index, source in enumerate(sources) if recipes.wants_grad(source)]
        if step.name == "backward":
            self.gradients = helpers.backward(self, inputs, watched)
            return
        updates, rate = recipes.training(step)
        kind = getattr(keras.optimizers, allowed.optimizer_of(step))
        optimizer = network.invoke(kind, learning_rate=float(rate))
        for _ in range(updates):
            self.gradients = helpers.backward(self, inputs, watched)
            helpers.descend(optimizer, self, self.gradients)

    def __call__(self, sources: Sequence[Any], training: bool = False) -> list[Any]:
        results = super().__call__(sources, training)
        self.results = self.results or results  # A later call may be one that JAX traces.
        return results

    def call_node(self, index: int, values: Sequence[Any], training: bool) -> list[Any]:
        try:
            outputs = super().call_node(index, values, training)
        except Exception as error:
            raise _Stop(classify(error, index)) from None
        types = [network.tensor_type(output) for output in outputs]
        if any(kind and _too_large(kind) for kind in types):
            raise _Stop(Result(Outcome.UNSUPPORTED, "an output is too large to test", index))
        if self._as_stated or index not in self.observed:
            self.observed[index] = types
        declared = len(self.program.nodes[index].outputs)
        missing = range(len(values) + len(outputs), len(values) + declared)
        if missing and not used_tensors(self.program).isdisjoint(missing):
            message = f"the call returned {len(outputs)} tensors, and the graph needs more"
            raise _Stop(Result(Outcome.INVALID, message, index))
        return outputs


def _too_large(kind: TensorType) -> bool:
    return recipes.volume(kind.shape) > recipes.MAX_ELEMENTS


def execute(program: Program) -> tuple[Result, Execution]:
    execution = Execution(program)
    if problem := allowed.refusal(program):
        return Result(Outcome.INVALID, problem), execution
    network.reseed(recipes.SEED)
    try:
        for step in program.plan:
            execution.step(step)
    except _Stop as stop:
        return stop.result, execution
    except Exception as error:
        return classify(error), execution
    return VALID, execution
