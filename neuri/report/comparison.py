"""The report of a comparison."""

from typing import NamedTuple

from neuri.measure.compare.folder import Folder
from neuri.measure.compare.summary import Standing, Summary, summarise
from neuri.report import chart
from neuri.report.templates import fill


class Line(NamedTuple):
    side: Standing
    median: str
    band: str  # The outline of the range of its trials.


def render_comparison(folder: Folder, summary: Summary | None = None) -> str:
    summary = summary or summarise(folder)
    scored = [side for side in summary.sides if side.trials]
    axes = chart.Axes(summary.cpu_seconds, max((side.most or 0 for side in scored), default=0))
    lines = []
    for side in scored:
        upper = [(point.cpu_seconds, point.most) for point in side.curve]
        lower = [(point.cpu_seconds, point.least) for point in reversed(side.curve)]
        median = [(point.cpu_seconds, point.median) for point in side.curve]
        lines.append(Line(side, axes.points(median), axes.points(upper + lower)))
    name = folder.root.resolve().name
    return fill("comparison.html.jinja", name=name, summary=summary, axes=axes, lines=lines)
