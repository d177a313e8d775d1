"""What a campaign prints last: its best finding, and the commands to type next."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from neuri.cli.output import out

if TYPE_CHECKING:
    from neuri.store import Status
    from neuri.store.review import Reviewed


_BEST = 3  # How many findings the end of a campaign shows.


def open_findings(folder: Path) -> list["Reviewed"]:
    """Best first, and without those that the user has marked."""
    from neuri.store import Store
    from neuri.store.review import review

    with Store(folder) as store:
        return [each for each in review(store) if each.is_open]


def print_next_steps(status: "Status", folder: Path) -> None:
    if best := open_findings(folder)[:_BEST] if status.findings else []:
        out.print("The best findings:" if best[1:] else "The best finding:")
        for each in best:
            print_finding(each)
        script = _typed(Path(best[0].record.reproducer))
        out.print(f"\nSee it fail:          {_python_path()}{_python()} {script}")
    if status.findings or status.fixed:
        out.print(f"Read the findings:    {neuri_command('findings', folder)}")
    if status.pending:
        out.print(f"Finish the suspects:  {neuri_command('triage', folder)}")
    out.print(f"See it in a browser:  {neuri_command('report', folder)}")


def print_finding(finding: "Reviewed") -> None:
    record, rank = finding.record, finding.rank
    out.print(f"{record.id}  {record.title}", style="bold")
    out.print(f"  {rank.level} rank: {rank.why}")
    new = "; new in the latest run" * finding.is_new
    out.print(f"  {record.kind} in {record.target}; seen {record.hits:,}x{new}")


def neuri_command(name: str, folder: Path) -> str:
    """It works where the environment is not activated too, as after `make run`."""
    program = "neuri" if shutil.which("neuri") else f"{_python()} -m neuri"
    return f"{program} {name} {_typed(folder)}"


def _python_path() -> str:
    """It may choose the build that has the fault."""
    path = os.environ.get("PYTHONPATH")
    return f"PYTHONPATH={shlex.quote(path)} " if path else ""


def _python() -> str:
    python = Path(sys.executable)
    return python.name if shutil.which(python.name) == sys.executable else _typed(python)


def _typed(path: Path) -> str:
    """The path as a shell's argument."""
    text = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    return shlex.quote(f"./{text}" if text.startswith("-") else text)
