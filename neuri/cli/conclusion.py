"""The exit status of the commands that work on a campaign."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from neuri.cli.exits import EXIT_FAULT, EXIT_INCONCLUSIVE
from neuri.cli.next_steps import open_findings
from neuri.cli.output import err, warn

if TYPE_CHECKING:
    from neuri.store import Status


def conclude(status: "Status", folder: Path, fail_on_finding: bool) -> None:
    if fail_on_finding and status.findings:
        status = replace(status, findings=len(open_findings(folder)))
    gaps = [f"{', '.join(status.untested)} tested nothing"] if status.untested else []
    if fail_on_finding and status.inconclusive:
        if due := status.pending - status.deferred:
            gaps.append(f"{due:,} {'suspect awaits' if due == 1 else 'suspects await'} triage")
        err.print(f"Inconclusive: no finding is open, but {', and '.join(gaps)}.", style="yellow")
        raise typer.Exit(EXIT_INCONCLUSIVE)
    for gap in gaps:
        warn(f"in the latest run, {gap}")
    if fail_on_finding and status.findings:
        raise typer.Exit(EXIT_FAULT)
