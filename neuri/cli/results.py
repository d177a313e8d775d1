"""`neuri status`, `neuri findings` and `neuri export`: read a campaign folder."""

import shlex
from collections import Counter
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from neuri.cli.next_steps import neuri_command, print_finding
from neuri.cli.output import JsonFlag, make_folder, out, print_json, warn
from neuri.cli.watching import WatchOption
from neuri.files import Output
from neuri.graph import lineage
from neuri.process.watched import standalone

Campaign = Annotated[Path, typer.Argument(metavar="DIR", help="A campaign folder.")]
DismissedFlag = Annotated[
    bool, typer.Option("--dismissed", help="List samples of what was dismissed, for each reason.")
]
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


def findings(folder: Campaign, dismissed: DismissedFlag = False, as_json: JsonFlag = False) -> None:
    """List a campaign's distinct, confirmed findings, best first."""
    from neuri.store import State, Store

    if dismissed:
        _list_dismissed(folder, as_json)
        return
    with Store(folder) as store:
        found, pending = store.findings.best_first(), store.status().pending
        related = store.findings.related()
    if as_json:
        print_json(
            [
                asdict(each) | {"lineage": lineage.steps(each.lineage), "related": related[each.id]}
                for each in found
            ]
        )
        return
    for finding in found:
        if finding.state is not State.OPEN:
            state = f"fixed in {finding.fixed_in}" if finding.fixed_in else finding.state
            out.print(f"{finding.id}  ({state})  {finding.title}\n", style="dim")
            continue
        print_finding(finding)
        if related[finding.id]:
            out.print(f"  may have the same cause as {', '.join(related[finding.id])}")
        out.print(f"  {finding.reproducer}\n")
    command = neuri_command("triage", folder)
    waiting = f" {pending} more suspects await triage: {command}" if pending else ""
    states = Counter(finding.state for finding in found)
    count = states.pop(State.OPEN, 0)
    others = "".join(f", {number} {state}" for state, number in states.items())
    out.print(f"{count} open finding{'' if count == 1 else 's'}{others}.{waiting}")


def _list_dismissed(folder: Path, as_json: bool) -> None:
    from neuri.oracle.verdict import UNEXAMINED
    from neuri.store import Store

    with Store(folder) as store:
        samples, status = store.dismissals.all(), store.status()
    counts = Counter(status.dismissed) + Counter({UNEXAMINED: status.tally.unexamined})
    samples.sort(key=lambda each: (-counts[each.reason], each.reason, each.target))
    if as_json:
        print_json([asdict(each) | {"cases": counts[each.reason]} for each in samples])
        return
    for reason, group in groupby(samples, lambda each: each.reason):
        out.print(f"{reason}: {counts[reason]:,} in all", style="bold")
        for each in group:
            where = f"{each.target} ({each.variant})" if each.variant else each.target
            out.print(f"  {each.kind or 'a failure'} in {where}: {' '.join(each.message.split())}")
            command = neuri_command("check", Path(each.graph))
            out.print(f"    {command} --target {shlex.quote(each.target)}")
        out.print()
    out.print(f"{len(samples)} kept of {counts.total():,} cases.")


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
