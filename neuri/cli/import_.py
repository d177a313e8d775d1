"""`neuri import`: a user's model becomes a seed."""

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neuri.cli.output import JsonFlag, out, print_json, warn
from neuri.errors import UserError

if TYPE_CHECKING:
    from neuri.graph import Graph
    from neuri.targets.base import Backend

# The model is the user's own, so the limits only keep a runaway one from taking the machine.
_MEMORY = 32 << 30


def import_(
    file: Annotated[Path, typer.Argument(help="A Python model file. Importing it runs it.")],
    folder: Annotated[Path, typer.Option("--out", "-o", help="The folder for the seed.")],
    json: JsonFlag = False,
) -> None:
    """Turn a PyTorch model into a seed."""
    from neuri.graph import SUFFIX

    if not file.is_file():
        raise UserError(f"{file}: no such file")
    if file.suffix == SUFFIX:
        raise UserError(f"{file} is a graph already: copy it into the corpus")
    seed = folder / f"{file.stem}{SUFFIX}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # A failed import leaves no arrays behind.
        with tempfile.TemporaryDirectory(dir=folder, prefix=".import-") as staging:
            graph, notes = _import_in_worker(file, Path(staging).resolve())
            arrays = [each.replace(folder / each.name) for each in sorted(Path(staging).iterdir())]
        seed.write_text(f"# Imported from {file.name!r}.\n{graph.text()}", encoding="utf-8")
    except OSError as error:
        raise UserError(f"cannot write to {folder}: {error.strerror}") from error
    for note in notes:
        warn(note)
    if json:
        paths = [str(each) for each in arrays]
        print_json({"graph": str(seed), "nodes": len(graph), "arrays": paths, "notes": notes})
    else:
        out.print(f"Wrote {seed} (nodes: {len(graph)}, arrays: {len(arrays)}).")
        out.print(f"Fuzz it with: neuri-mutate {folder}")


def _import_in_worker(file: Path, staging: Path) -> "tuple[Graph, list[str]]":
    from neuri.targets.registry import library
    from neuri.worker import Death, Limits, Server

    with Server(library("torch").load, limits=Limits(memory=_MEMORY, file_size=_MEMORY)) as server:
        answer = server.run(_import, file.resolve(), staging, Path.cwd(), seconds=None)
    if isinstance(answer, Death):
        raise UserError(f"{file}: running the model ended in: {answer}. Try `neuri check` on it.")
    return answer


def _import(
    backend: "Backend", _channel: object, file: Path, staging: Path, working_folder: Path
) -> "tuple[Graph, list[str]]":
    os.chdir(working_folder)  # The file may load its weights by a relative path.
    return backend.import_model(file, staging)
