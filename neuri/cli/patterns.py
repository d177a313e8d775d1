"""`neuri patterns`: makes seeds of what a library's compiler rewrites."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from neuri.cli.output import JsonFlag, err, make_folder, out, print_json


def patterns(
    library: Annotated[str, typer.Argument(help="torch or tf.")],
    output: Annotated[Path, typer.Option("--out", "-o", help="The folder for the seeds.")],
    as_json: JsonFlag = False,
) -> None:
    """Make seeds from the pattern tables of the installed compiler."""
    from neuri.fuzz.patterns import write_seeds
    from neuri.fuzz.settings import compile_cache
    from neuri.libraries import registry

    installed = registry.library(library).set_up_for([], "cpu")
    make_folder(output)
    harvest = write_seeds(installed, output, compile_cache(), err.print)
    if as_json:
        print_json(asdict(harvest))
        return
    for name, message in harvest.faults.items():
        out.print(f"Left out {name}, which fails as it is: {message}")
    fired = "" if harvest.fired is None else f", and {harvest.fired:,} fired on it"
    out.print(f"Of {harvest.patterns:,} patterns, {harvest.drafted:,} got a graph{fired}.")
    out.print(f"Wrote {harvest.seeds:,} seeds to {output}.")
