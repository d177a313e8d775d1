"""Tells which library a user's model is for, without running it."""

import ast
from pathlib import Path

from neuri.errors import UserError
from neuri.libraries.registry import libraries


def library_of_model(path: Path) -> str:
    # A later library may build on an earlier one, as Keras does, so the last is asked first.
    for library in reversed(libraries()):
        if library.is_saved_model(path):
            return library.name
    modules = {f"{name}." for name in _imports(path)}
    for library in reversed(libraries()):
        prefixes = tuple(f"{package}." for package in library.model_imports)
        if any(module.startswith(prefixes) for module in modules):
            return library.name
    *others, last = (each.model_imports[0] for each in libraries() if each.model_imports)
    raise UserError(
        f"{path} imports none of {', '.join(others)} and {last}. Name one with --library."
    )


def _imports(path: Path) -> list[str]:
    try:
        tree = ast.parse(path.read_bytes(), str(path))
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    except (SyntaxError, ValueError) as error:
        kinds = ", or ".join(filter(None, (each.saved_formats for each in reversed(libraries()))))
        raise UserError(f"{path} is not a Python file ({error}), {kinds}") from error
    names: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            names += (f"{node.module}.{each.name}" for each in node.names)
    return names
