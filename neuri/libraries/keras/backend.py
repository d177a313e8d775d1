"""Keras on one backend, as the engine sees a library."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from neuri.graph import Graph
from neuri.graph.program import Node, Program
from neuri.graph.uses import inputs_of
from neuri.libraries.common.execution import (
    EagerBackend,
)
from neuri.libraries.keras import importer
from neuri.libraries.keras.adapter import network
from neuri.libraries.keras.adapter.execution import KerasExecution, classify, source_tensor
from neuri.libraries.keras.adapter.policies import node_dtype


class KerasBackend(EagerBackend):
    tensor = staticmethod(source_tensor)
    describe = staticmethod(network.tensor_type)
    classify = staticmethod(classify)

    def call(self, node: Node, values: Sequence[Any]) -> list[Any]:
        types = (network.tensor_type(values[index]) for index in inputs_of(node))
        dtype = node_dtype(node, (kind.dtype for kind in types if kind))
        layer = network.construct(node, dtype) if node.layer else None
        return network.call(node, layer, values, training=False)

    def execution(self, program: Program) -> KerasExecution:
        return KerasExecution(program)

    def import_model(self, path: Path, folder: Path) -> tuple[Graph, list[str]]:
        return importer.import_model(path)
