"""What a campaign with `--diff` says of the patch at its end."""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

from neuri.cli.output import out
from neuri.store import Store


def print_change(change: dict[str, Any], folder: Path) -> None:
    reached, missed = change["reached"], change["not_reached"]
    total = len(reached) + len(missed)
    out.print(f"The patch: {len(reached)} of {total} changed lines and native functions reached.")
    lists = {"Reached": reached, "Not reached": missed, "Run on import": change["on_import"]}
    for heading, places in lists.items():
        for line in ranges(places):
            out.print(f"  {heading + ':':15}{line}")
    for name, why in change["skipped"].items():
        out.print(f"  {'Skipped:':15}{name} ({why})")
    with Store(folder) as store:
        through = [each for each in store.findings.all() if each.id in change["findings"]]
    out.print("Findings that pass through it:" if through else "No finding passes through it.")
    for each in through:
        out.print(f"  {each.id}  {each.title}")
    out.print()


def ranges(places: Iterable[str]) -> list[str]:
    """One line for each file, such as `torch/_inductor/ir.py: 3-5, 9`."""
    lines = []
    for file, group in groupby(places, lambda place: place.rpartition(":")[0]):
        runs: list[list[str]] = []
        for where in (place.rpartition(":")[2].strip() for place in group):
            if runs and where.isdigit() and runs[-1][-1] == str(int(where) - 1):
                runs[-1][1:] = [where]
            else:
                runs.append([where])
        lines.append(f"{file}: {', '.join(map('-'.join, runs))}")
    return lines
