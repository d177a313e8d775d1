"""Turns a Keras model into a graph of its layers. Its weights are not kept."""

from pathlib import Path

from neuri.errors import UserError
from neuri.graph import Graph
from neuri.libraries.keras.adapter.backends import SAVED_SUFFIXES
from neuri.libraries.keras.importer import saved, symbolic
from neuri.libraries.keras.importer.assembly import assemble


def import_model(path: Path) -> tuple[Graph, list[str]]:
    """The graph, and notes on what it leaves out. A Python file is run; a saved model is not."""
    blueprint = saved.read(path) if path.suffix in SAVED_SUFFIXES else symbolic.read(path)
    try:
        return assemble(blueprint)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
