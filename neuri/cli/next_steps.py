"""What a campaign prints last: its best finding, and the commands to type next."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from neuri.cli.output import out

if TYPE_CHECKING:
    from neuri.store import FindingRecord, Status


def print_next_steps(status: "Status", folder: Path) -> None:
    from neuri.store import Store

    if status.findings:
        with Store(folder) as store:
            best = store.findings.best_first()[0]
        out.print("The best finding:")
        print_finding(best)
        out.print(f"\nSee it fail:          {_python()} {_typed(Path(best.reproducer))}")
    if status.findings or status.fixed:
        out.print(f"Read the findings:    {neuri_command('findings', folder)}")
    if status.pending:
        out.print(f"Finish the suspects:  {neuri_command('triage', folder)}")
    out.print(f"See it in a browser:  {neuri_command('report', folder)}")


def print_finding(finding: "FindingRecord") -> None:
    graph = "a valid graph" if finding.valid else "a graph outside the rules"
    out.print(f"{finding.id}  {finding.title}", style="bold")
    out.print(f"  {finding.kind} in {finding.target}, on {graph}; seen {finding.hits:,}x")


def neuri_command(name: str, folder: Path) -> str:
    """It works where the environment is not activated too, as after `make run`."""
    program = "neuri" if shutil.which("neuri") else f"{_python()} -m neuri"
    return f"{program} {name} {_typed(folder)}"


def _python() -> str:
    python = Path(sys.executable)
    return python.name if shutil.which(python.name) == sys.executable else _typed(python)


def _typed(path: Path) -> str:
    """The path as a shell's argument."""
    text = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    return shlex.quote(f"./{text}" if text.startswith("-") else text)
