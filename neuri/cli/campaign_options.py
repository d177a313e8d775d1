"""The options that `mutate` and `triage` share."""

from pathlib import Path
from typing import Annotated

import typer

TimeOption = Annotated[str | None, typer.Option(help="Stop after so long, such as 10m or 8h.")]
DeviceOption = Annotated[str | None, typer.Option(help="cuda compares a GPU with the CPU.")]
SuppressOption = Annotated[
    Path | None, typer.Option(help="A file of findings not to report, one a line.")
]
FailOnFindingFlag = Annotated[
    bool,
    typer.Option(
        "--fail-on-finding",
        help="Exit with 1 if a finding is open, or else with 4 if suspects wait or a named target "
        "tested nothing.",
    ),
]
