"""`neuri import`: a user's model becomes a seed."""

import os
import tempfile
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from neuri.cli.cases import MODEL_MEMORY
from neuri.cli.output import JsonFlag, RulesOption, out, print_json, warn
from neuri.cli.watching import WatchOption
from neuri.errors import UserError
from neuri.files import Output, stamp, stamped

if TYPE_CHECKING:
    from neuri.graph import Graph
    from neuri.graph.synthesis import Synthesis
    from neuri.libraries.common.library import Backend, Library
    from neuri.process import Server

_SEED_SECONDS = 60
_SEED = Output(
    "an unedited seed from `neuri import`", stamped("# (Imported|Synthesised) from ['\"]")
)
_ARRAY = Output("the array with that hash")


def import_(
    file: Annotated[
        Path,
        typer.Argument(
            help="A Python model file, which this runs; a .keras or .h5 file; a SavedModel folder."
        ),
    ],
    folder: Annotated[Path, typer.Option("--out", "-o", help="The folder for the seed.")],
    whole: Annotated[
        bool, typer.Option("--whole", help="Keep every layer and value of a large model.")
    ] = False,
    library_name: Annotated[
        str | None,
        typer.Option("--library", help="For a Python file whose imports do not settle it."),
    ] = None,
    rules: RulesOption = None,
    _watch: WatchOption = None,
    json: JsonFlag = False,
) -> None:
    """Turn a PyTorch, TensorFlow or Keras model into a seed."""
    from neuri.graph import SUFFIX, array_names
    from neuri.graph.synthesis import is_large
    from neuri.libraries import registry
    from neuri.libraries.model_kinds import library_of_model
    from neuri.process import Limits, Server

    if file.suffix == SUFFIX and file.is_file():
        raise UserError(f"{file} is a graph already: copy it into the corpus")
    if not file.exists():
        raise UserError(f"{file}: no such file")
    library = registry.library(library_name or library_of_model(file))
    path = folder / f"{file.resolve().name if file.is_dir() else file.stem}{SUFFIX}"
    _SEED.require(path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # A failed import leaves no arrays behind.
        with (
            tempfile.TemporaryDirectory(dir=folder, prefix=".import-") as temporary,
            Server(
                library.load, limits=Limits(memory=MODEL_MEMORY, file_size=MODEL_MEMORY)
            ) as server,
        ):
            staging = Path(temporary).resolve()
            model, notes = _record(server, file, staging)
            small = None
            if is_large(model) and not (whole or model.has_code):
                small = _shrink(server, library, model, rules or [], staging)
                notes += [] if small else ["found no smaller seed that runs, so it is whole"]
            seed = small.seed if small else model
            arrays = [folder / name for name in sorted(array_names(seed))]
            for array in arrays:
                _ARRAY.write(array, (staging / array.name).read_bytes())
        verb = "Synthesised" if small else "Imported"
        _SEED.write(path, stamp("", f"# {verb} from {file.name!r}.", seed.text()))
    except OSError as error:
        raise UserError(f"cannot write to {folder}: {error.strerror}") from error
    for note in notes:
        warn(note)
    kept = small.kept.items() if small else ()
    report = {
        "graph": str(path),
        "nodes": len(seed),
        "model_nodes": len(model),
        "code": seed.has_code,
        "diversity": {name: {"covered": part, "possible": total} for name, (part, total) in kept},
        "arrays": [str(each) for each in arrays],
        "notes": notes,
    }
    if json:
        print_json(report)
    else:
        _show(report, folder)


def _show(report: dict[str, Any], folder: Path) -> None:
    if report["diversity"]:
        kept = ", ".join(
            f"{each['covered']} of {each['possible']} {name}"
            for name, each in report["diversity"].items()
        )
        out.print(
            f"Shrank {report['model_nodes']:,} layers to {report['nodes']:,} with small tensors, "
            f"and no adapters. The seed runs, and keeps {kept}. --whole keeps the model as it is."
        )
    content = "Python code" if report["code"] else f"nodes: {report['nodes']}"
    sizes = f"{content}, arrays: {len(report['arrays'])}"
    out.print(f"Wrote {report['graph']} ({sizes}).")
    out.print(f"Fuzz it with: neuri-mutate {folder}")


def _record(server: "Server", file: Path, staging: Path) -> "tuple[Graph, list[str]]":
    from neuri.process import Death

    answer = server.run(_import, file.resolve(), staging, Path.cwd(), seconds=None)
    if isinstance(answer, Death):
        raise UserError(f"{file}: running the model ended in: {answer}. Try `neuri check` on it.")
    return answer


def _shrink(
    server: "Server", library: "Library", model: "Graph", rules: list[Path], staging: Path
) -> "Synthesis | None":
    from neuri.graph import Graph
    from neuri.graph.synthesis import small_seed
    from neuri.process import Pool
    from neuri.rules import load_rules

    job = partial(_run, staging=staging)
    with Pool(server, 1) as pool:

        def run(seed: Graph) -> Graph | None:
            [(_, typed)] = pool.map(job, [seed], _SEED_SECONDS)
            return typed if isinstance(typed, Graph) else None

        return small_seed(model, load_rules(library.name, rules), run)


def _import(
    backend: "Backend", _channel: object, file: Path, staging: Path, working_folder: Path
) -> "tuple[Graph, list[str]]":
    os.chdir(working_folder)  # The file may load its weights by a relative path.
    return backend.import_model(file, staging)


def _run(backend: "Backend", _channel: object, seed: "Graph", staging: Path) -> "Graph | None":
    from neuri.graph import find_arrays_in
    from neuri.graph.outcome import Outcome

    find_arrays_in(staging)
    is_valid = backend.run(seed).outcome is Outcome.VALID
    return seed.with_types(backend.observed_types()) if is_valid else None
