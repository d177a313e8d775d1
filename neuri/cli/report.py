"""`neuri report`: a campaign as one HTML file."""

from pathlib import Path
from typing import Annotated

import typer

from neuri.cli.output import JsonFlag, out, print_json
from neuri.cli.results import Campaign


def report(
    folder: Campaign,
    output: Annotated[
        Path | None, typer.Option("--out", "-o", help="The file. DIR/report.html if left out.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a running or finished campaign, or a comparison, as one HTML file."""
    from neuri.cli.cover import mapping_progress
    from neuri.measure.compare.folder import Folder
    from neuri.report import render
    from neuri.report.comparison import render_comparison
    from neuri.report.templates import REPORT

    path = output or folder / "report.html"
    path = path / "report.html" if path.is_dir() else path
    REPORT.require(path)
    with mapping_progress() as progress:
        comparison = Folder(folder)
        page = render_comparison(comparison) if comparison.exists else render(folder, progress)
    REPORT.write(path, page)
    if as_json:
        print_json({"report": str(path)})
    else:
        out.print(f"Wrote {path}. Open it in a browser.")
