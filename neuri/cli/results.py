"""`neuri status` and `neuri export`: read a campaign folder."""

from pathlib import Path
from typing import Annotated

import typer

from neuri.cli.output import JsonFlag, make_folder, out, print_json, warn
from neuri.cli.watching import WatchOption
from neuri.files import Output
from neuri.process.watched import standalone

Campaign = Annotated[Path, typer.Argument(metavar="DIR", help="A campaign folder.")]
_SCRIPT = Output("this graph's script")


def status(folder: Campaign, as_json: JsonFlag = False) -> None:
    """Show the progress of a running or finished campaign."""
    from neuri.cli import status_view
    from neuri.store import Store

    with Store(folder) as store:
        current, running = store.status(), store.folder.is_claimed()
    if as_json:
        print_json(status_view.as_json(current, running))
        return
    out.print("Running" if running else "Not running")
    out.print(status_view.panel(current), soft_wrap=False)
    out.print()
    out.print(status_view.details(current), soft_wrap=False)


def export(
    folder: Campaign,
    output: Annotated[Path, typer.Option("--out", "-o", help="The folder for the scripts.")],
    _watch: WatchOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Write each graph of a campaign's corpus as a script that needs only its library."""
    from neuri.graph import copy_arrays
    from neuri.libraries.registry import known_library
    from neuri.store import Store

    written: set[Path] = set()
    left: set[Path] = set()
    with Store(folder) as store:
        make_folder(output)
        for target in store.status().targets:
            for entry, *_ in store.entries.of(target, lambda why: warn(f"skipped {why}")):
                graph = entry.graph
                path = output / f"{graph.library}_{graph.digest:016x}.py"
                script = standalone(known_library(graph.library).script(graph))
                (written if _SCRIPT.try_write(path, script) else left).add(path)
                copy_arrays(graph, output)
    for path in sorted(left):
        warn(f"left {path} alone, as it differs from its graph's script")
    if as_json:
        print_json({"scripts": len(written), "folder": str(output)})
    else:
        out.print(f"Wrote {len(written):,} scripts to {output}.")
