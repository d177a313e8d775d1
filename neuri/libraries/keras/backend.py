"""Keras on one backend, as the engine sees a library."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from neuri.graph import Graph
from neuri.graph.outcome import VALID, Result
from neuri.graph.program import Node, Source, TensorType
from neuri.graph.uses import inputs_of
from neuri.libraries.keras import importer
from neuri.libraries.keras.adapter import network
from neuri.libraries.keras.adapter.execution import classify, execute, source_tensor
from neuri.libraries.keras.adapter.policies import node_dtype


class KerasBackend:
    def __init__(self) -> None:
        self._observed: list[list[TensorType | None]] = []

    def preload(self) -> None:
        """Keras imports all its layers at once."""

    def is_documented(self, api: str) -> bool:
        return True

    def tensor(self, source: Source) -> Any:
        return source_tensor(source)

    def call(self, node: Node, values: Sequence[Any]) -> list[Any]:
        types = (network.tensor_type(values[index]) for index in inputs_of(node))
        dtype = node_dtype(node, (kind.dtype for kind in types if kind))
        layer = network.construct(node, dtype) if node.layer else None
        return network.call(node, layer, values, training=False)

    def describe(self, tensor: Any) -> TensorType | None:
        return network.tensor_type(tensor)

    def classify(self, error: BaseException) -> Result:
        return classify(error)

    def run(self, graph: Graph) -> Result:
        result, execution = execute(graph.program())
        if result is VALID:
            self._observed = list(execution.observed.values())
        return result

    def observed_types(self) -> list[list[TensorType | None]]:
        return self._observed

    def import_model(self, path: Path, folder: Path) -> tuple[Graph, list[str]]:
        return importer.import_model(path)
