"""Graph files."""

import os
import stat
from pathlib import Path

from neuri._core import Graph
from neuri.errors import UserError

__all__ = ["SUFFIX", "Graph", "array_path", "find_arrays_in", "parse_file", "read_graph"]

SUFFIX = ".graph"
MOST_BYTES = 16 << 20

# Arrays are named by their hash, so it does not matter which folder supplies one.
_array_folders: dict[Path, None] = {}


def read_graph(path: Path) -> Graph:
    find_arrays_in(path.parent)
    return parse_file(str(path))


def parse_file(path: str) -> Graph:
    """For a graph whose arrays can be found already."""
    try:
        # Without waiting for a writer, should it be a pipe.
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
            about = os.fstat(file.fileno())
            if not stat.S_ISREG(about.st_mode):
                raise UserError(f"{path}: not a regular file")
            if about.st_size > MOST_BYTES:
                raise UserError(f"{path}: a graph file has at most {MOST_BYTES >> 20} MiB")
            text = file.read()
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    return Graph.parse(text, path)


def find_arrays_in(folder: Path) -> None:
    """Lets this process find the `.npy` files in `folder`."""
    _array_folders[folder.absolute()] = None


def array_path(name: str) -> Path:
    """Where the array that a `file(...)` recipe names is."""
    for folder in _array_folders:
        if (folder / name).is_file():
            return folder / name
    raise UserError(f"the array {name} is not beside its graph")
