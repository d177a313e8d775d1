"""`neuri findings` and `neuri mark`: read a campaign's findings, and note what became of them."""

import shlex
from collections import Counter
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from neuri.cli.next_steps import neuri_command, print_finding
from neuri.cli.output import JsonFlag, out, print_json
from neuri.cli.results import Campaign
from neuri.errors import UserError
from neuri.files import Output
from neuri.files.outputs import stamped
from neuri.graph import lineage
from neuri.levels import Level
from neuri.store.notes import Mark

if TYPE_CHECKING:
    from neuri.store import Status
    from neuri.store.review import Filter, Reviewed


_JUNIT = Output("JUnit XML from neuri", stamped(r'.*\s*<testsuites>\s*<testsuite name="neuri"'))
_MARKDOWN = Output("a summary from neuri", stamped("## neuri: "))

_Id = typer.Argument(metavar="ID", help="A finding's id, or the start of it.")
_Targets = Annotated[list[str] | None, typer.Option("--target", help="Only this target's.")]
_Kinds = Annotated[list[str] | None, typer.Option("--kind", help="Only these, as wrong-value.")]
_Rank = Annotated[Level | None, typer.Option(help="Only those of this rank, or a higher.")]
_New = Annotated[bool, typer.Option("--new", help="Only those that the latest run found.")]
_JUnit = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")]
_Markdown = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write what is new, fixed and still open.")
]
_Dismissed = Annotated[
    bool, typer.Option("--dismissed", help="List samples of what was dismissed, for each reason.")
]


def findings(
    folder: Campaign,
    id: Annotated[str | None, _Id] = None,
    target: _Targets = None,
    kind: _Kinds = None,
    rank: _Rank = None,
    new: _New = False,
    junit: _JUnit = None,
    markdown: _Markdown = None,
    dismissed: _Dismissed = False,
    as_json: JsonFlag = False,
) -> None:
    """List a campaign's distinct, confirmed findings, best first, or show one in full."""
    from neuri.store import Store
    from neuri.store.review import Filter, one, review

    if dismissed:
        _list_dismissed(folder, as_json)
        return
    with Store(folder) as store:
        found, status = review(store), store.status()
    wanted = Filter(tuple(target or ()), tuple(kind or ()), rank or Level.LOW, new)
    _check(wanted, status)
    shown = [one(found, id)] if id is not None else list(filter(wanted.passes, found))
    if junit or markdown:
        _write_summaries(shown, status, junit, markdown)
    if as_json:
        print_json(_as_json(shown[0]) if id else list(map(_as_json, shown)))
    elif id:
        _show(shown[0])
    else:
        _list(shown, len(found), status, folder)


def mark(
    folder: Campaign,
    id: Annotated[str, _Id],
    state: Annotated[Mark, typer.Argument(help="`open` takes a mark back.")],
    url: Annotated[str, typer.Option(help="Where it is filed.")] = "",
    as_json: JsonFlag = False,
) -> None:
    """Record what became of a finding. It then no longer counts as open."""
    from neuri.store import Store
    from neuri.store.review import one, review

    with Store(folder) as store:
        finding = one(review(store), id)
    kept = finding.notes.url if state is finding.notes.mark else ""
    notes = replace(finding.notes, mark=state, url=url.strip() or kept)
    notes.write(finding.folder)
    if as_json:
        print_json(_as_json(replace(finding, notes=notes)))
    else:
        out.print(f"{finding.record.id} is marked {state}: {finding.record.title}")


def _check(wanted: "Filter", status: "Status") -> None:
    """A misspelt filter must not pass for a campaign without findings."""
    from neuri.oracle.verdict import Kind

    targets, kinds = [*status.targets], [*map(str, Kind)]
    for noun, given, known in ("target", wanted.targets, targets), ("kind", wanted.kinds, kinds):
        for each in set(given) - set(known):
            raise UserError(f"there is no {noun} {each} here; choose from {', '.join(known)}")


def _as_json(finding: "Reviewed") -> dict[str, Any]:
    return asdict(finding.record) | {
        "state": finding.state,
        "lineage": lineage.steps(finding.record.lineage),
        "related": finding.related,
        "rank": finding.rank.level,
        "reasons": finding.rank.reasons,
        "family": finding.family or None,
        "new": finding.is_new,
        "url": finding.notes.url or None,
        "builds": finding.notes.builds,
    }


def _write_summaries(
    shown: list["Reviewed"], status: "Status", junit: Path | None, markdown: Path | None
) -> None:
    from neuri.report import summaries

    if junit:
        _JUNIT.write(junit, summaries.junit(shown, status))
    if markdown:
        _MARKDOWN.write(markdown, summaries.markdown(shown, status))


def _list(shown: list["Reviewed"], total: int, status: "Status", folder: Path) -> None:
    from neuri.store.review import in_families

    for best, *others in in_families(shown):
        record = best.record
        if not best.is_open:
            state = f"fixed in {record.fixed_in}" if record.fixed_in else best.state
            out.print(f"{record.id}  ({state})  {record.title}  {best.notes.url}\n", style="dim")
            continue
        print_finding(best)
        if best.related:
            out.print(f"  may have the same cause as {', '.join(best.related)}")
        out.print(f"  {record.reproducer}")
        if others:
            out.print(f"  and {len(others)} more {best.family}:")
        for each in others:
            out.print(f"    {each.record.id}  {each.record.title}", style="dim")
        out.print()
    command = neuri_command("triage", folder)
    waiting = (
        f" Suspects that await triage: {status.pending}. Run {command}" if status.pending else ""
    )
    states = Counter(each.state for each in shown)
    count = states.pop("open", 0)
    rest = "".join(f", {number} {state}" for state, number in states.items())
    hidden = f", and {total - len(shown)} that the filters hide" if total > len(shown) else ""
    out.print(f"{count} open finding{'' if count == 1 else 's'}{rest}{hidden}.{waiting}")


def _show(finding: "Reviewed") -> None:
    from neuri.triage.report import REPORT

    print_finding(finding)
    if not finding.is_open:
        out.print(f"  {finding.state} {finding.record.fixed_in or finding.notes.url}".rstrip())
    for version, has_it in finding.notes.builds.items():
        out.print(f"  version {version} {'has it too' if has_it else 'does not have it'}")
    path = finding.folder / REPORT
    try:
        text = path.read_text(encoding="utf-8", errors="replace")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    out.print(f"  {path}\n")
    for line in text.splitlines():
        out.print(line)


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
