"""Imports a model file, and proves that the graph computes what the model does."""

from pathlib import Path
from typing import Any

from torch import Tensor

from neuri.errors import UserError
from neuri.graph import Graph
from neuri.libraries.common.execution import EagerBackend
from neuri.libraries.common.recording import import_recorded
from neuri.libraries.torch.adapter.model_file import ModelFile
from neuri.libraries.torch.adapter.tensors import array_of
from neuri.libraries.torch.importer import record


def import_model(backend: EagerBackend, path: Path, folder: Path) -> tuple[Graph, list[str]]:
    graph, notes, agrees = import_recorded(backend, ModelFile(path), folder, record, _dense_array)
    if agrees:
        return graph, notes
    if any("empty" in api for api in graph.apis):
        return graph, [*notes, "its results differ between runs: it may read torch.empty"]
    raise UserError(
        f"{path}: its graph computes other values than the model. A graph cannot follow a model "
        "that seeds the generator itself, or reaches a tensor's memory without calling torch."
    )


def _dense_array(tensor: Tensor) -> Any:
    return array_of(tensor.dequantize() if tensor.is_quantized else tensor.to_dense())
