"""`neuri cmin`: minimises and merges corpora."""

import itertools
from pathlib import Path
from typing import Annotated

import typer

from neuri.cli.output import JsonFlag, err, make_folder, out, print_json, warn
from neuri.cli.watching import WatchOption
from neuri.errors import UserError


def cmin(
    places: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Campaigns, or folders of graphs.")
    ],
    output: Annotated[Path, typer.Option("--out", "-o", help="A new or empty folder.")],
    _watch: WatchOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Merge corpora into a small one with the same coverage."""
    from neuri.cli.watch import Watcher
    from neuri.fuzz.distil import distil, write_corpus

    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise UserError(f"{output} is not an empty folder. Choose another --out.")
    with err.status("Replaying") as spinner:
        runs = itertools.count(1)

        def step() -> None:
            if (count := next(runs)) % 1000 == 0:
                spinner.update(f"Replaying: {count:,} runs")

        result = distil(places, Watcher().numbering, step, warn)
    make_folder(output)
    write_corpus(result.kept, output)
    kept = sum(map(len, result.kept.values()))
    if as_json:
        figures = {"graphs": result.graphs, "kept": kept, "failed": result.failed}
        print_json({**figures, "sites": result.sites, "folder": str(output)})
        return
    out.print(f"Kept {kept:,} of {result.graphs:,} graphs in {output}.")
    out.print(f"Run eagerly, they reach the same {result.sites:,} native sites.")
    if result.failed:
        out.print(f"{result.failed:,} graphs did not run, and were left out.")
