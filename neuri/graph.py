"""Graph files."""

from pathlib import Path

from neuri._core import Graph
from neuri.errors import UserError

__all__ = ["SUFFIX", "Graph", "array_path", "find_arrays_in", "read_graph"]

SUFFIX = ".graph"

# Arrays are named by their hash, so it does not matter which folder supplies one.
_array_folders: dict[Path, None] = {}


def read_graph(path: Path) -> Graph:
    try:
        text = path.read_bytes()
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    find_arrays_in(path.parent)
    return Graph.parse(text, str(path))


def find_arrays_in(folder: Path) -> None:
    """Lets this process find the `.npy` files in `folder`."""
    _array_folders[folder.absolute()] = None


def array_path(name: str) -> Path:
    """Where the array that a `file(...)` recipe names is."""
    for folder in _array_folders:
        if (folder / name).is_file():
            return folder / name
    raise UserError(f"the array {name} is not beside its graph")
