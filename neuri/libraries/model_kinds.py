"""Tells which library a user's model is for, without running it."""

import ast
from pathlib import Path

from neuri.errors import UserError

_KERAS_SUFFIXES = (".keras", ".h5", ".hdf5")
# A file that imports several is for the first of them here: Keras builds on the others.
_PACKAGES = {"tensorflow.keras": "keras", "keras": "keras", "tensorflow": "tf", "torch": "torch"}


def library_of_model(path: Path) -> str:
    if path.is_dir():
        if not any(path.glob("saved_model.pb*")):
            raise UserError(f"{path} is a folder, and no SavedModel: it has no saved_model.pb")
        return "tf"
    if path.suffix in _KERAS_SUFFIXES:
        return "keras"
    modules = {f"{name}." for name in _imports(path)}
    for package, library in _PACKAGES.items():
        if any(module.startswith(f"{package}.") for module in modules):
            return library
    raise UserError(f"{path} imports none of torch, tensorflow and keras. Name one with --library.")


def _imports(path: Path) -> list[str]:
    try:
        tree = ast.parse(path.read_bytes(), str(path))
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    except (SyntaxError, ValueError) as error:
        kinds = "a .keras or .h5 file, or a SavedModel folder"
        raise UserError(f"{path} is not a Python file ({error}), {kinds}") from error
    names: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            names += (f"{node.module}.{each.name}" for each in node.names)
    return names
