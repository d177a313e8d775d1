"""A campaign's status, for people and as JSON."""

from dataclasses import asdict
from datetime import timedelta
from typing import Any

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from neuri.store import Status, Tally


def as_json(status: Status, running: bool) -> dict[str, Any]:
    return {
        **asdict(status),
        **_counts(status.tally),
        "running": running,
        "corpus": status.corpus,
        "compared_share": status.compared_share,
        "inconclusive": status.inconclusive,
        "targets": {
            name: {
                **asdict(target),
                **_counts(target.tally),
                "origins": {origin: _counts(tally) for origin, tally in target.origins.items()},
            }
            for name, target in status.targets.items()
        },
    }


def _counts(tally: Tally) -> dict[str, int]:
    return {"runs": tally.runs, **asdict(tally)}


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _share(part: float, whole: float) -> str:
    return f"{part / whole:.0%}" if whole else "-"


def _covered(measure: dict[str, int]) -> str:
    """Rounded down, so that 100% means all."""
    covered, possible = measure["covered"], measure["possible"]
    return f"{1000 * covered // possible / 10}%" if possible else "-"


def line(status: Status) -> str:
    tally = status.tally
    valid = _share(tally.valid, tally.runs)
    found = "1 finding" if status.findings == 1 else f"{status.findings} findings"
    arcs = f", {status.arcs:,} arcs" if status.arcs else ""
    return (
        f"[{_clock(status.seconds)}] {tally.runs:,} runs ({valid} valid), "
        f"{status.corpus:,} kept, {status.sites:,} sites{arcs}, {found}"
    )


def split(status: Status) -> str:
    shares = (f"{name} {each.share:.0%}" for name, each in status.targets.items() if each.share)
    return f"Shares of the search's time: {', '.join(shares)}."


def findings(status: Status) -> str:
    closed = "".join(
        f"{count} {state}, "
        for state, count in {"fixed": status.fixed, "suppressed": status.suppressed}.items()
        if count
    )
    return (
        f"{status.findings} confirmed, {closed}{status.pending - status.deferred} awaiting triage, "
        f"{sum(status.dismissed.values()):,} differences dismissed"
    )


def panel(status: Status) -> RenderableType:
    """Fits 80 columns."""
    tally = status.tally
    libraries = ", ".join(f"{name} {version}" for name, version in status.libraries.items())
    facts = Table.grid(Column(style="bold", no_wrap=True), Column(), padding=(0, 2))
    kernels = f", {status.kernels:,} GPU kernels" if status.kernels else ""
    kernels += f", {status.combinations:,} combinations" if status.combinations else ""
    rows = {
        "Campaign": f"{libraries}, {status.strategy}, {_clock(status.seconds)} "
        f"({_clock(status.cpu_seconds)} of CPU)",
        "Coverage": f"{status.sites:,} native sites, {status.arcs:,} Python arcs{kernels}",
        "Compared": f"{_share(status.compared_sites, status.sites)} of the native sites; "
        f"{status.uncompared:,} kept graphs wait",
        "Diversity": "\n".join(
            f"{library}: "
            + ", ".join(f"{_covered(each)} of {name}" for name, each in found.items())
            for library, found in status.diversity.items()
            if found
        ),
        "Runs": f"{tally.valid:,} valid, {tally.invalid:,} invalid, {tally.unsupported:,} "
        f"unsupported, {tally.faults:,} faulty, {tally.bugs:,} our bugs",
        "Findings": findings(status),
    }
    if status.own_errors:
        rows["Our errors"] = f"{status.own_errors:,} saved in bugs/. Please report them"
    if tally.unexamined:
        rows["Unexamined"] = (
            f"{tally.unexamined:,} of the unsupported differ, and could not be examined"
        )
    if status.deferred:
        rows["Waiting"] = f"{status.deferred:,} suspects of other targets, left for `neuri triage`"
    if tally.stopped_early:
        rows["Stages"] = (
            f"{tally.compiled:,} graphs compared at their target's last stage, "
            f"{tally.stopped_early:,} stopped earlier"
        )
    if status.untested:
        rows["Untested"] = f"{', '.join(status.untested)}, in the latest run"
    for name, text in rows.items():
        facts.add_row(name, Text(text))
    return Group(facts, "", _targets(status))


def _table(*titles: str) -> Table:
    numbers = (Column(title, justify="right") for title in titles[1:])
    return Table(titles[0], *numbers, box=None, pad_edge=False)


def _targets(status: Status) -> Table:
    table = _table("Target", "CPU", "Runs", "Per second", "Valid", "Faulty", "Fell back", "Kept")
    for name, target in status.targets.items():
        tally = target.tally
        rate = tally.runs / target.cpu_seconds if target.cpu_seconds else 0
        table.add_row(
            name,
            _clock(target.cpu_seconds),
            f"{tally.runs:,}",
            f"{rate:,.0f}" if rate >= 10 else f"{rate:.1f}",
            _share(tally.valid, tally.runs),
            *(f"{count:,}" for count in (tally.faults, tally.fell_back, target.corpus)),
        )
    return table


def _stages(status: Status) -> Table:
    table = _table("Last stage of", "Compared", "Mean nodes", "With code", "Stopped early")
    for name, target in status.targets.items():
        tally = target.tally
        if tally.compiled or tally.stopped_early:
            counts = (f"{count:,}" for count in (tally.compiled_code, tally.stopped_early))
            table.add_row(name, f"{tally.compiled:,}", f"{tally.mean_nodes:.1f}", *counts)
    return table


def _diversity(status: Status) -> Table:
    table = _table("Diversity", "Layer inputs", "Parameter values", "Sequences")
    for name, target in status.targets.items():
        cells = [f"{each['covered']:,}/{each['possible']:,}" for each in target.diversity.values()]
        if cells:
            table.add_row(name, *cells)
    return table


def details(status: Status) -> RenderableType:
    """Diversity by target, where graphs came from, what was dismissed, and which rules failed."""
    origins: dict[str, Tally] = {}
    for target in status.targets.values():
        for name, tally in target.origins.items():
            origins[name] = origins.get(name, Tally()) + tally
    table = _table("Origin", "Runs", "Valid", "Rule-checked", "Of those valid", "Kept")
    for name, tally in sorted(origins.items(), key=lambda item: -item[1].kept):
        table.add_row(
            name,
            f"{tally.runs:,}",
            _share(tally.valid, tally.runs),
            _share(tally.checked, tally.runs),
            _share(tally.checked_valid, tally.checked),
            f"{tally.kept:,}",
        )
    parts: list[RenderableType] = [_diversity(status), "", table]
    if (stages := _stages(status)).row_count:
        parts = [stages, "", *parts]
    if status.dismissed:
        dismissed = _table("Dismissed because", "Cases")
        for reason, count in status.dismissed.items():
            dismissed.add_row(Text(reason), f"{count:,}")
        parts += ["", dismissed]
    if status.set_aside:
        parts += ["", "Set aside, because the library keeps refusing what they accept:"]
        parts += [Text(f"  {heading}") for heading in status.set_aside]
    return Group(*parts)
