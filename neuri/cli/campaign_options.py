"""The options that `mutate` shares with `triage`, or with `check` and `reduce`."""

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
VariantOption = Annotated[
    list[str] | None,
    typer.Option("--variant", metavar="NAME", help="Only this variant, such as dynamic."),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A compiler's setting: cpp.simdlen=256."),
]
