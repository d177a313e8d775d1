"""Eager TensorFlow, as the engine sees a library."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context

from neuri.graph import Graph
from neuri.graph.outcome import VALID, Result
from neuri.graph.program import Node, Program, Source, TensorType
from neuri.libraries.common.sources import values_of
from neuri.libraries.tf.adapter import calls
from neuri.libraries.tf.adapter.execution import Execution, TensorCache, classify, execute
from neuri.libraries.tf.importer.model_file import import_model


class TensorFlowBackend:
    def __init__(self) -> None:
        self._cache = TensorCache()
        self._observed: list[list[TensorType | None]] = []

    def preload(self) -> None:
        """Ops import nothing on first use."""

    def is_documented(self, api: str) -> bool:
        return True  # Every op of `tf.raw_ops` is public, and has to check its arguments.

    def tensor(self, source: Source) -> Any:
        if source.type.dtype not in calls.DTYPES:
            return calls.absent(source.type.dtype)
        return tf.constant(values_of(source))

    def call(self, node: Node, values: Sequence[Any]) -> list[Any]:
        return calls.call(node, values)

    def describe(self, tensor: Any) -> TensorType | None:
        return calls.tensor_type(tensor)

    def classify(self, error: BaseException) -> Result:
        """Raises the error again if it is ours."""
        return classify(error)

    def run(self, graph: Graph) -> Result:
        # A kernel is built once for each set of attributes. Building it in every run makes those
        # sites repeat, so that a campaign can claim them and stops trapping at them.
        context.context().clear_kernel_cache()
        return self.execute(graph.program())[0]

    def execute(self, program: Program) -> tuple[Result, Execution]:
        """`run`, for a caller that wants the tensors too."""
        result, execution = execute(program, self._cache)
        if result is VALID:
            self._observed = execution.observed or []
        return result, execution

    def observed_types(self) -> list[list[TensorType | None]]:
        return self._observed

    def import_model(self, path: Path, folder: Path) -> tuple[Graph, list[str]]:
        return import_model(path, folder)
