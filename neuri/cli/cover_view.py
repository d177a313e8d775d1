"""The reports of `neuri cover`, as JSON and as tables."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from neuri.cli.output import out

if TYPE_CHECKING:
    from neuri.coverage import Numbering, Sites
    from neuri.measure.cover.measurement import Measurement
    from neuri.measure.cover.parts import Part

Report = dict[str, Any]

_SHARES_OF_CURVE = (0.1, 0.25, 0.5, 1)
_LONGEST_NAME = 400  # Templates fill screens. The JSON has all of each.


class Grouping(StrEnum):
    PART = "part"
    FILE = "file"
    NAMESPACE = "namespace"
    FUNCTION = "function"
    MISSED = "missed"
    FOLDER = "folder"


def report_of(measured: "Measurement", grouping: Grouping, top: int) -> Report:
    numbering = measured.numbering
    own = _count_own(numbering, measured.sites)
    report = {**_heading(measured), "sites": own}
    for site_map, reached in numbering.locate(measured.sites):
        if site_map.layer:
            apart = report.setdefault(site_map.layer.name.lower(), {"sites": 0, "total": 0})
            apart["sites"] += len(reached)
            apart["total"] += len(site_map)
    report |= measured.facts
    folders = report.pop("folders", [])
    if grouping is Grouping.FOLDER:
        return {**report, "parts": folders[:top]}
    parts = _parts(numbering, measured.sites, grouping, top)
    return {**report, "parts": [part._asdict() for part in parts]}


def comparison_of(a: "Measurement", b: "Measurement", grouping: Grouping, top: int) -> Report:
    """The parts are those in which the two differ most."""
    from neuri.measure.cover.measurement import compare, overlap

    sides = compare(a, b)
    rows: dict[tuple[str, int], Report] = {}
    for side, sites in sides.items():
        for name, count, total in _parts(a.numbering, sites, grouping, None):
            blank = {"name": name, **dict.fromkeys(sides, 0), "total": total}
            rows.setdefault((name, total), blank)[side] += count
    parts = sorted(rows.values(), key=lambda row: -row["only_a"] - row["only_b"])
    counts = {side: _count_own(a.numbering, sites) for side, sites in sides.items()}
    report = {**_heading(a), **counts, "parts": parts[:top]}
    if len(a.arcs) and len(b.arcs):
        report["arcs"] = {side: len(arcs) for side, arcs in overlap(a.arcs, b.arcs).items()}
    return report


def print_report(report: Report) -> None:
    rows = [*report["parts"], {**report, "name": "All native"}]
    apart = {
        "llvm": "LLVM and MLIR, counted apart",
        "edges": "Edges, counted apart",
        "lines": "Lines",
        "branches": "Branches",
    }
    rows += [{**report[key], "name": name} for key, name in apart.items() if key in report]
    rows += report.get("python", [])
    cells = (
        (row["name"], f"{row['sites']:,}", f"{row['total']:,}", _share(row["sites"], row["total"]))
        for row in rows
    )
    _print_table(report, ("Reached", "Total", "Share"), cells)
    for name, option in report.get("instrumented", {}).items():
        out.print(f"The sites of {name} are the compiler's own ({option}).")
    if outcomes := report.get("graphs"):
        counts = ", ".join(f"{count:,} {name}" for name, count in outcomes.items() if count)
        out.print(f"Graphs: {counts}. Only the valid ones count.")
    if curve := report.get("curve"):
        ends = [share * curve[-1]["seconds"] for share in _SHARES_OF_CURVE]
        points = [[each for each in curve if each["seconds"] <= end][-1] for end in ends]
        steps = [f"{at['sites']:,} by {end:.1f} s" for at, end in zip(points, ends, strict=True)]
        out.print(f"Sites over time: {'; '.join(steps)}.")


def print_comparison(report: Report, names: Sequence[str]) -> None:
    columns = {"both": "Both", "only_a": "Only A", "only_b": "Only B", "total": "Total"}
    rows = [*report["parts"], {**report, "name": "All native"}]
    rows += [{**report["arcs"], "name": "Python arcs"}] if "arcs" in report else []
    cells = ((row["name"], *(f"{row[key]:,}" for key in columns if key in row)) for row in rows)
    _print_table(report, columns.values(), cells)
    out.print(f"A is {names[0]}, and B is {names[1]}.")


def _heading(measured: "Measurement") -> Report:
    total = measured.numbering.own_sites
    return {"library": measured.library, "version": measured.version, "total": total}


def _count_own(numbering: "Numbering", sites: "Sites") -> int:
    return int((sites < numbering.own_sites).sum())


def _parts(
    numbering: "Numbering", sites: "Sites", grouping: Grouping, top: int | None
) -> list["Part"]:
    from neuri.measure.cover import parts

    if grouping is Grouping.FUNCTION:
        return parts.by_function(numbering, sites, top)
    if grouping is Grouping.MISSED:
        return parts.never_reached(numbering, sites, top)
    if grouping is Grouping.NAMESPACE:
        return parts.by_namespace(numbering, sites)[:top]
    return (parts.by_file if grouping is Grouping.FILE else parts.by_part)(numbering, sites)[:top]


def _share(count: int, total: int) -> str:
    return f"{count / max(total, 1):.1%}"


def _print_table(report: Report, titles: Iterable[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.table import Column, Table

    names = Column(f"{report['library']} {report['version']}", overflow="fold")
    numbers = [Column(title, justify="right", no_wrap=True) for title in titles]
    table = Table(names, *numbers, box=None, pad_edge=False)
    for name, *cells in rows:
        table.add_row(name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}...", *cells)
    out.print(table, soft_wrap=False)
