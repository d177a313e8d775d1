"""`neuri doctor`: what is installed, what can be measured, and how to mend the rest."""

from dataclasses import asdict
from typing import Annotated

import typer

from neuri.cli.exits import EXIT_USAGE
from neuri.cli.output import JsonFlag, out, print_json


def doctor(
    libraries: Annotated[
        list[str] | None, typer.Argument(metavar="[LIBRARY]...", help="All, if none is named.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Check what this machine can fuzz and measure."""
    from neuri.cli.cover import mapping_progress
    from neuri.fuzz.checkup import check_up

    checks = []
    with mapping_progress() as progress:
        for check in check_up(progress, libraries or ()):
            checks.append(check)
            if not as_json:
                mark, style = ("ok", "") if check.ok else ("no", "yellow")
                out.print(f"{mark}  {check.name}: {check.detail}", style=style)
    # A missing library or compiler only narrows what can be tested, while one library works.
    ready = all(check.ok for check in checks if check.essential)
    if as_json:
        print_json({"ready": ready, "checks": [asdict(check) for check in checks]})
    if not ready:
        raise typer.Exit(EXIT_USAGE)
