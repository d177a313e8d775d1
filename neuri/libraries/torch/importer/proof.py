"""Imports a model file, and proves that the graph computes what the model does."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from neuri.errors import UserError
from neuri.graph import Graph
from neuri.libraries.common.arrays import Inexpressible
from neuri.libraries.common.execution import EagerBackend
from neuri.libraries.common.recording import Recording, import_recorded
from neuri.libraries.torch.adapter.model_file import ModelFile
from neuri.libraries.torch.importer import READS_VALUES, record
from neuri.libraries.torch.importer.as_code import (
    dense_array,
    graph_with_code,
    has_scalars,
    python_state,
)


def import_model(backend: EagerBackend, path: Path, folder: Path) -> tuple[Graph, list[str]]:
    """A graph of nodes, unless that would lose some of the model and one with code can keep it."""
    file, lost = ModelFile(path), list[str]()
    has_run = False

    def watched(model: Any, inputs: Sequence[Any], *others: Any, **options: Any) -> Recording:
        nonlocal has_run
        lost.extend(["its scalar inputs"] * has_scalars(inputs))
        before = python_state(model, file.names)
        recording = record(model, inputs, *others, **options)
        has_run = True
        lost.extend(["its Python state"] * (python_state(model, file.names) != before))
        return recording

    try:
        graph, notes = _recorded(backend, file, folder, watched)
    except UserError as error:
        if not (has_run or isinstance(error.__cause__, Inexpressible)):
            raise
        try:
            return graph_with_code(path, folder, backward=False), []
        except Inexpressible as obstacle:
            said = str(error).removesuffix(".")
            raise UserError(f"{said}. Nor can its code express {obstacle}") from error
    if not (lost or any(READS_VALUES in each for each in notes)):
        return graph, notes
    try:
        return graph_with_code(path, folder, backward=False), []
    except Inexpressible as obstacle:
        what = " and ".join(lost) or "its control flow"
        return graph, [*notes, f"the graph loses {what}, since code cannot express {obstacle}"]


def _recorded(
    backend: EagerBackend, file: ModelFile, folder: Path, record: Callable[..., Recording]
) -> tuple[Graph, list[str]]:
    graph, notes, agrees = import_recorded(backend, file, folder, record, dense_array)
    if agrees:
        return graph, notes
    if any("empty" in api for api in graph.apis):
        return graph, [*notes, "its results differ between runs: it may read torch.empty"]
    raise UserError(
        f"{file.path}: its graph computes other values than the model. A graph cannot follow a "
        "model that seeds the generator itself, or reaches a tensor's memory without calling torch."
    )
