"""Imports a model by recording its calls, and checks the graph by running it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from neuri.errors import FormatError, UserError
from neuri.graph import Graph
from neuri.graph.outcome import VALID
from neuri.graph.program import Program
from neuri.libraries.common.arrays import Inexpressible, same_values
from neuri.libraries.common.execution import EagerBackend


class Recording(NamedTuple):
    program: Program
    results: list[Any]  # The tensors that the model returned.
    notes: list[str]  # Ways in which the graph matches the model only for these inputs.


def import_recorded(
    backend: EagerBackend,
    file: Any,
    folder: Path,
    record: Callable[..., Recording],
    array_of: Callable[[Any], Any],
) -> tuple[Graph, list[str], bool]:
    """The graph of a `ModelFile`, its notes, and whether it computes what the model does."""
    model, inputs = file.model(), file.inputs()
    try:
        recording = record(model, inputs, folder, around=file.blamed("the model"))
        graph = Graph(recording.program)
    except (Inexpressible, FormatError) as error:
        raise UserError(f"{file.path}: a graph cannot express {error}") from error
    result, replay = backend.execute(graph.program())
    if result != VALID:
        where = "" if result.node is None else f" at {recording.program.nodes[result.node].api}"
        raise UserError(f"{file.path}: its graph does not run{where}: {result.message}")
    agrees = all(
        ours.dtype == theirs.dtype and same_values(array_of(ours), array_of(theirs))
        for ours, theirs in zip(replay.results, recording.results, strict=True)
    )
    return graph, recording.notes, agrees
