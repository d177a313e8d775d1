"""Runs graphs in eager TensorFlow, by calling their ops directly."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context

from neuri.graph import Graph
from neuri.graph.outcome import VALID, Outcome, Result
from neuri.graph.program import Call, Node, Program, Source
from neuri.libraries.common import recipes
from neuri.libraries.common.execution import EagerBackend, NodeByNode, Stop, check_source, checked
from neuri.libraries.common.executor import Setup
from neuri.libraries.common.source_arrays import key_of, values_of
from neuri.libraries.tf.adapter import calls, helpers
from neuri.libraries.tf.adapter.parameters import parameters_of
from neuri.libraries.tf.executor import loading
from neuri.libraries.tf.executor.observe import observe
from neuri.libraries.tf.importer.model_file import import_model
from neuri.stages.observation import Failure

# A mutant shares most sources with its parent, so a few thousand tensors catch nearly all repeats.
_CACHE_BYTES = 32 << 20
_OVERHEAD_BYTES = 4096  # Counted for each tensor beside its data, which limits their number.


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


class TensorFlowExecution(NodeByNode):
    """Each step starts from the graph's own weights."""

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
            raise Stop(calls.classify(error)) from None

    def call(self, index: int, node: Node, values: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        try:
            outputs = calls.call(node, values)
        except Exception as error:
            raise Stop(calls.classify(error, index)) from None
        return outputs, checked([*map(calls.tensor_type, outputs)], index)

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


def _run_code(program: Program) -> Result:
    if any(recipes.volume(each.type.shape) > recipes.MAX_ELEMENTS for each in program.sources):
        return Result(Outcome.UNSUPPORTED, "a source is too large to test")
    run = observe(loading.of_program(program), Setup())
    if not isinstance(run, Failure):
        return VALID
    refused = Outcome.UNSUPPORTED if run.unsupported else Outcome.INVALID
    return Result(Outcome.FAULT if run.internal else refused, run.message)


class TensorFlowBackend(EagerBackend):
    """Every op of `tf.raw_ops` counts as documented: it is public, and must check its arguments."""

    call = staticmethod(calls.call)
    describe = staticmethod(calls.tensor_type)
    classify = staticmethod(calls.classify)

    def __init__(self) -> None:
        self._cache = TensorCache()

    def tensor(self, source: Source) -> Any:
        if source.type.dtype not in calls.DTYPES:
            return calls.absent(source.type.dtype)
        return tf.constant(values_of(source))

    def execution(self, program: Program) -> TensorFlowExecution:
        return TensorFlowExecution(program, self._cache)

    def run(self, graph: Graph) -> Result:
        # A kernel is built once for each set of attributes. Building it in every run makes those
        # sites repeat, so that a campaign can claim them and stops trapping at them.
        context.context().clear_kernel_cache()
        if graph.has_code:
            self._observed = ()
            return _run_code(graph.program())
        return super().run(graph)

    def import_model(self, path: Path, folder: Path) -> tuple[Graph, list[str]]:
        return import_model(self, path, folder)
