"""Runs a program's plan in eager TensorFlow, by calling its ops directly."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import tensorflow as tf

from neuri.errors import UserError
from neuri.graph.outcome import VALID, Outcome, Result
from neuri.graph.program import Call, Program, Source, TensorType
from neuri.graph.uses import used_tensors
from neuri.libraries.common import recipes
from neuri.libraries.common.sources import key_of, values_of
from neuri.libraries.tf.adapter import calls, helpers
from neuri.libraries.tf.adapter.parameters import parameters_of
from neuri.libraries.tf.data import errors
from neuri.stages.errors import raise_if_ours

# A mutant shares most sources with its parent, so a few thousand entries catch nearly all repeats.
_CACHE_BYTES = 32 << 20
_ENTRY_BYTES = 4096  # Charged to each entry beside its data, which also bounds their number.
# Our functions that do nothing but hand the graph's arguments to the library.
_LIBRARY_CALLS = frozenset({"invoke", "absent", "backward", "descend"})


class _Stop(Exception):
    """Ends a run that is not valid."""

    def __init__(self, result: Result) -> None:
        self.result = result


def classify(error: BaseException, node: int | None = None) -> Result:
    """Raises the error again if it is ours."""
    raise_if_ours(error, "neuri.libraries.", _LIBRARY_CALLS)
    return errors.EAGER.result(error, node, errors.tidy)


class TensorCache:
    """Tensors never change, so one serves every source with its values."""

    def __init__(self) -> None:
        self._entries: dict[Any, Any] = {}
        self._bytes = 0

    def tensor(self, source: Source) -> Any:
        if source.grad:  # A tape tells tensors apart by their identity.
            return tf.raw_ops.Identity(input=self.tensor(source._replace(grad=False)))
        key = key_of(source)
        kept = self._entries.get(key)
        if kept is None:
            if self._bytes > _CACHE_BYTES:
                self._entries.clear()
                self._bytes = 0
            values = values_of(source)
            kept = self._entries[key] = tf.constant(values)
            self._bytes += values.nbytes + _ENTRY_BYTES
        return kept


class Execution:
    """One run of a plan. Each step starts from the graph's own weights."""

    def __init__(self, program: Program, cache: TensorCache) -> None:
        self.program = program
        self.values: list[Any] = []  # Every tensor of the latest call, by number.
        self.results: list[Any] = []
        self.gradients: list[Any] = []  # Of the latest backward pass, for each watched parameter.
        self.observed: list[list[TensorType | None]] | None = None
        self._cache = cache

    def step(self, step: Call) -> None:
        if step.name not in ("forward", "backward", "train"):
            raise UserError(f"there is no step {step.name}")
        described = recipes.step_sources(self.program, step)
        sources = [self._source(each) for each in described]
        as_stated = described is self.program.sources
        if step.name == "forward":
            self._forward(sources, as_stated)
            return
        numbers, watched, weights = parameters_of(self.program)

        def model(*arguments: Any) -> list[Any]:
            for number, argument in zip(numbers, arguments, strict=True):
                sources[number] = argument
            self._forward(sources, as_stated)
            return self.results

        inputs = [sources[number] for number in numbers]
        updates, rate = recipes.training(step) if step.name == "train" else (1, None)
        try:
            for _ in range(updates):
                self.gradients = helpers.backward(model, inputs, watched)[1]
                if rate is not None:
                    by_place = dict(zip(watched, self.gradients, strict=True))
                    inputs = helpers.descend(inputs, by_place, weights, rate)
        except _Stop:
            raise
        except Exception as error:
            raise _Stop(classify(error)) from None

    def _source(self, source: Source) -> Any:
        if source.type.dtype not in calls.DTYPES:
            raise _Stop(Result(Outcome.UNSUPPORTED, f"TensorFlow has no {source.type.dtype}"))
        # An array is as large as its owner meant it to be.
        too_large = recipes.volume(source.type.shape) > recipes.MAX_ELEMENTS
        if too_large and source.recipe.name != "file":
            raise _Stop(Result(Outcome.UNSUPPORTED, "a source is too large to test"))
        return self._cache.tensor(source)

    def _forward(self, sources: Sequence[Any], as_stated: bool) -> None:
        run = partial(self._run_nodes, as_stated=as_stated)
        try:
            self.results = calls.under_modes(self.program, sources, run)
        except _Stop:
            raise
        except Exception as error:
            raise _Stop(classify(error)) from None

    def _run_nodes(self, sources: Sequence[Any], as_stated: bool) -> list[Any]:
        self.values = values = list(sources)
        observed = []
        for index, node in enumerate(self.program.nodes):
            try:
                outputs = calls.call(node, values)
            except Exception as error:
                raise _Stop(classify(error, index)) from None
            types = [calls.tensor_type(output) for output in outputs]
            if any(kind and recipes.volume(kind.shape) > recipes.MAX_ELEMENTS for kind in types):
                raise _Stop(Result(Outcome.UNSUPPORTED, "an output is too large to test", index))
            observed.append(types)
            if len(outputs) != len(node.outputs):
                missing = range(len(values) + len(outputs), len(values) + len(node.outputs))
                if not used_tensors(self.program).isdisjoint(missing):
                    message = f"the call returned {len(outputs)} tensors, and the graph needs more"
                    raise _Stop(Result(Outcome.INVALID, message, index))
                outputs = calls.as_declared(node, outputs)
            values += outputs
        if self.observed is None or as_stated:
            self.observed = observed
        return values


def execute(program: Program, cache: TensorCache) -> tuple[Result, Execution]:
    execution = Execution(program, cache)
    try:
        for step in program.plan:
            execution.step(step)
    except _Stop as stop:
        return stop.result, execution
    return VALID, execution
