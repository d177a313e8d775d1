"""Graph files, and the arrays that lie beside them."""

import functools
import hashlib
import os
import shutil
import stat
import tempfile
from pathlib import Path

from neuri._core import Graph
from neuri.errors import UserError

__all__ = [
    "SUFFIX",
    "Graph",
    "array_path",
    "arrays_of",
    "copy_arrays",
    "find_arrays_in",
    "parse_file",
    "read_graph",
]

SUFFIX = ".graph"
MOST_BYTES = 16 << 20

# An array's name is its hash, which is checked, so it does not matter which folder supplies one.
_array_folders: dict[Path, None] = {}


def read_graph(path: Path) -> Graph:
    find_arrays_in(path.parent)
    graph = parse_file(str(path))
    for name in array_names(graph):
        # A damaged array must be an error, or another folder's copy would silently be used.
        if os.path.lexists(beside := path.with_name(name)) and (problem := _problem(beside)):
            raise UserError(f"{path}: the array {name} {problem}")
    return graph


def parse_file(path: str) -> Graph:
    """Unlike `read_graph`, it neither looks for arrays beside the graph nor checks them."""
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
    """Where the array that a `file(...)` recipe names is. All reading and copying starts here."""
    problems = []
    for path in filter(os.path.lexists, (folder / name for folder in _array_folders)):
        if not (problem := _problem(path)):
            return path
        problems.append(f"the array {path} {problem}")
    raise UserError(problems[0] if problems else f"the array {name} is not beside its graph")


def arrays_of(graph: Graph) -> list[Path]:
    return list(map(array_path, array_names(graph)))


def copy_arrays(graph: Graph, folder: Path, *, mend: bool = False) -> None:
    """`mend` is for a folder of neuri's own, where a wrong file under an array's name may go."""
    for array in arrays_of(graph):
        copy = folder / array.name
        if os.path.lexists(copy):
            if not (problem := _problem(copy)):
                continue
            if not mend:
                raise UserError(f"{copy} is in the way: it {problem}")
        folder.mkdir(parents=True, exist_ok=True)
        # A kill or a full disk must not leave a part of the array under its name.
        with tempfile.TemporaryDirectory(dir=folder, prefix=".array-") as staging:
            shutil.copyfile(array, Path(staging, array.name)).replace(copy)


def array_names(graph: Graph) -> list[str]:
    recipes = (source.recipe for source in graph.program().sources)
    return list(dict.fromkeys(recipe.args[0] for recipe in recipes if recipe.name == "file"))


def _problem(array: Path) -> str | None:
    """Why the file is not the array that its name says."""
    try:
        about = array.lstat()
        if stat.S_ISLNK(about.st_mode):
            return "is a symbolic link, and neuri follows none to an array; use a copy"
        if not stat.S_ISREG(about.st_mode):
            return "is not a regular file"
        digest = _sha256(array.absolute(), (about.st_ino, about.st_size, about.st_ctime_ns))
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    if not digest.startswith(array.stem):
        right = digest[: len(array.stem)]
        return f"is damaged or misnamed: its SHA-256 starts with {right}"
    return None


@functools.lru_cache(maxsize=4096)
def _sha256(path: Path, _version: tuple[int, ...]) -> str:
    """`_version` is only for the cache, so that a file that has changed is read again."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
