"""Eager TensorFlow, as the engine sees a library."""

from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context

from neuri.graph import Graph
from neuri.graph.outcome import Result
from neuri.graph.program import Program, Source
from neuri.libraries.common.execution import (
    EagerBackend,
)
from neuri.libraries.common.sources import values_of
from neuri.libraries.tf.adapter import calls
from neuri.libraries.tf.adapter.execution import TensorCache, TensorFlowExecution, classify
from neuri.libraries.tf.importer.model_file import import_model


class TensorFlowBackend(EagerBackend):
    """Every op of `tf.raw_ops` counts as documented: it is public, and must check its arguments."""

    call = staticmethod(calls.call)
    describe = staticmethod(calls.tensor_type)
    classify = staticmethod(classify)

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
        return super().run(graph)

    def import_model(self, path: Path, folder: Path) -> tuple[Graph, list[str]]:
        return import_model(self, path, folder)
