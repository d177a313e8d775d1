"""Gathers what the report shows, and fills in its template."""

from pathlib import Path
from typing import NamedTuple

from neuri.coverage import Progress
from neuri.errors import UserError
from neuri.graph import parse_file
from neuri.report import chart
from neuri.report.picture import Picture, picture
from neuri.report.reach import reach_of
from neuri.report.templates import fill
from neuri.store import Moment, Status, Store, Tally
from neuri.store.review import Reviewed, in_families, review
from neuri.triage.report import GRAPH

_MOST_NODES_PICTURED = 60
_LONGEST_SCRIPT = 100_000


class Shown(NamedTuple):
    reviewed: Reviewed
    picture: Picture | str  # Or why there is none.
    script: str


def render(folder: Path, progress: Progress) -> str:
    with Store(folder) as store:
        status = store.status()
        findings = review(store)
        return fill(
            "page.html.jinja",
            name=store.folder.root.name,
            running=store.folder.is_claimed(),
            status=status,
            families=[list(map(_shown, family)) for family in in_families(findings)],
            open_findings=[each for each in findings if each.is_open],
            charts=_charts(store.history()),
            origins=_origins(status),
            reaches=[reach_of(store, library, progress) for library in status.libraries],
        )


def _shown(finding: Reviewed) -> Shown:
    path = Path(finding.record.reproducer)
    try:
        script = path.read_text(encoding="utf-8", errors="replace")
        graph = parse_file(str(path.with_name(GRAPH)))
    except (OSError, UserError):
        return Shown(finding, "The files of this finding are missing or damaged.", "")
    if len(script) > _LONGEST_SCRIPT:
        script = f"{script[:_LONGEST_SCRIPT]}\n# The rest is in {path.name}."
    if graph.has_code:
        return Shown(finding, "Its model is Python code, which the script shows.", script)
    if len(graph) > _MOST_NODES_PICTURED:
        return Shown(finding, f"Its {len(graph)} calls are too many to draw.", script)
    return Shown(finding, picture(graph.program()), script)


def _charts(history: list[Moment]) -> list[chart.Chart]:
    seconds = [0.0, *(moment.seconds for moment in history)]
    curves = {
        "Native sites": [moment.sites for moment in history],
        "Python arcs": [moment.arcs for moment in history],
        "Graphs run": [moment.runs for moment in history],
        "Open findings": [moment.findings for moment in history],
    }
    return [
        chart.chart(name, seconds, [0, *values]) for name, values in curves.items() if any(values)
    ]


def _origins(status: Status) -> list[tuple[str, Tally]]:
    origins: dict[str, Tally] = {}
    for target in status.targets.values():
        for name, tally in target.origins.items():
            origins[name] = origins.get(name, Tally()) + tally
    return sorted(origins.items(), key=lambda item: -item[1].kept)
