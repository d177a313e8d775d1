"""Runs a program's plan in eager TensorFlow, by calling its ops directly."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from neuri.graph.outcome import Outcome, Result
from neuri.graph.program import Call, Program, Source
from neuri.libraries.common import recipes
from neuri.libraries.common.execution import (
    Execution,
    Stop,
    check_source,
)
from neuri.libraries.common.sources import key_of, values_of
from neuri.libraries.tf.adapter import calls, helpers
from neuri.libraries.tf.adapter.parameters import parameters_of
from neuri.libraries.tf.data import errors
from neuri.stages.errors import raise_if_ours

# A mutant shares most sources with its parent, so a few thousand tensors catch nearly all repeats.
_CACHE_BYTES = 32 << 20
_OVERHEAD_BYTES = 4096  # Counted for each tensor beside its data, which limits their number.
# Our functions that do nothing but hand the graph's arguments to the library.
_LIBRARY_CALLS = frozenset({"invoke", "absent", "backward", "descend"})


def classify(error: BaseException, node: int | None = None) -> Result:
    """Raises the error again if it is ours."""
    raise_if_ours(error, "neuri.libraries.", _LIBRARY_CALLS)
    return errors.EAGER.result(error, node, errors.tidy)


class TensorCache:
    """TensorFlow's tensors never change, so sources with equal values can share one."""

    def __init__(self) -> None:
        self._tensors: dict[Any, Any] = {}
        self._bytes = 0

    def tensor(self, source: Source) -> Any:
        if source.grad:  # A tape tells tensors apart by their identity.
            return tf.raw_ops.Identity(input=self.tensor(source._replace(grad=False)))
        key = key_of(source)
        kept = self._tensors.get(key)
        if kept is None:
            if self._bytes > _CACHE_BYTES:
                self._tensors.clear()
                self._bytes = 0
            values = values_of(source)
            kept = self._tensors[key] = tf.constant(values)
            self._bytes += values.nbytes + _OVERHEAD_BYTES
        return kept


class TensorFlowExecution(Execution):
    """Each step starts from the graph's own weights."""

    describe = staticmethod(calls.tensor_type)

    def __init__(self, program: Program, cache: TensorCache) -> None:
        super().__init__(program)
        self._cache = cache

    def step(self, step: Call, sources: Sequence[Source]) -> None:
        tensors = [self._source(each) for each in sources]
        try:
            if step.name == "forward":
                self.results = calls.results(self.program, tensors, self.run_nodes)
            else:
                self._differentiate(step, tensors)
        except Exception as error:
            raise Stop(classify(error)) from None

    def outputs(self, index: int, values: Sequence[Any]) -> list[Any]:
        try:
            return calls.call(self.program.nodes[index], values)
        except Exception as error:
            raise Stop(classify(error, index)) from None

    def _source(self, source: Source) -> Any:
        if source.type.dtype not in calls.DTYPES:
            raise Stop(Result(Outcome.UNSUPPORTED, f"TensorFlow has no {source.type.dtype}"))
        check_source(source, recipes.volume(source.type.shape))
        return self._cache.tensor(source)

    def _differentiate(self, step: Call, sources: list[Any]) -> None:
        numbers, watched, weights = parameters_of(self.program)

        def model(*arguments: Any) -> list[Any]:
            for number, argument in zip(numbers, arguments, strict=True):
                sources[number] = argument
            return calls.results(self.program, sources, self.run_nodes)

        inputs = [sources[number] for number in numbers]
        updates, rate = recipes.training(step) if step.name == "train" else (1, None)
        for _ in range(updates):
            self.results, self.gradients = helpers.backward(model, inputs, watched)
            if rate is not None:
                by_place = dict(zip(watched, self.gradients, strict=True))
                inputs = helpers.descend(inputs, by_place, weights, rate)
