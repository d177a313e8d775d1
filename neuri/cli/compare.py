"""`neuri compare`: testers side by side, on equal CPU budgets."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neuri.cli.exits import EXIT_INTERRUPTED, EXIT_OUR_BUG
from neuri.cli.output import JsonFlag, RulesOption, err, out, print_json
from neuri.errors import UserError

if TYPE_CHECKING:
    from neuri.measure.compare.summary import Standing, Summary


def compare(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SIDE]...",
            help="guided, blind, no-rules, no-mcmc, edges, neuri, comet, muffin, opinfo or "
            "nnsmith. The first is set against the others.",
        ),
    ] = None,
    commands: Annotated[
        list[str] | None,
        typer.Option(
            "--command",
            metavar="NAME=COMMAND",
            help="A further side. {seed} and {seconds} are filled in. Repeatable.",
        ),
    ] = None,
    target: Annotated[str, typer.Option(help="What all sides test.")] = "torch.eager",
    time: Annotated[str, typer.Option(help="The CPU time of each trial.")] = "10m",
    seeds: Annotated[int, typer.Option(min=1, help="Trials of each side.")] = 5,
    jobs: Annotated[int, typer.Option(min=1, help="Trials at a time, each on one core.")] = 1,
    corpus: Annotated[
        list[Path] | None, typer.Option(help="Seeds for our sides, in place of the bundled ones.")
    ] = None,
    rules: RulesOption = None,
    root: Annotated[
        Path, typer.Option("--out", "-o", help="Where the trials are kept. It resumes.")
    ] = Path("neuri-compare"),
    as_json: JsonFlag = False,
) -> None:
    """Compare the coverage of strategies, baselines and any command."""
    from neuri.cli.cover import mapping_progress
    from neuri.coverage import Numbering
    from neuri.measure.compare.folder import Folder
    from neuri.measure.compare.meter import Meter
    from neuri.measure.compare.run import OUR_BUG, run_comparison
    from neuri.measure.compare.sides import OPINFO, sides_of
    from neuri.measure.compare.summary import summarise
    from neuri.options import parse_duration
    from neuri.report.comparison import render_comparison
    from neuri.report.templates import REPORT

    usual = ["guided"] if commands else ["guided", "blind", *[OPINFO] * (target == "torch.eager")]
    sides, budget = sides_of(names or usual, commands or ()), parse_duration(time)
    REPORT.require(root / "report.html")
    with mapping_progress() as progress:
        meter = Meter.of(target, progress)
        # Mapped before the trials start, so that none spends its budget on that.
        Numbering.of(meter.library.native_files(), progress, with_edges=any(s.edges for s in sides))
    folder = Folder(root)
    try:
        run_comparison(
            folder, meter, sides, budget, seeds, jobs, corpus or (), rules or (), err.print
        )
    except KeyboardInterrupt:
        err.print("Stopped. The same command goes on with the trials that are left.")
        raise typer.Exit(EXIT_INTERRUPTED) from None
    summary = summarise(folder)
    REPORT.write(root / "report.html", render_comparison(folder, summary))
    if as_json:
        print_json(asdict(summary))
    else:
        _print_table(summary)
        out.print(f"The curves are in {root / 'report.html'}.")
    if any(each.reason.startswith(OUR_BUG) for side in summary.sides for each in side.failures):
        raise typer.Exit(EXIT_OUR_BUG)
    if summary.first is None:
        raise UserError("no side has a trial that counts")


def _print_table(summary: "Summary") -> None:
    from rich.table import Column, Table

    out.print(
        f"{summary.target} of {summary.library}: {summary.unit} in "
        f"{summary.cpu_seconds:,.0f} CPU seconds"
    )
    titles = ("Trials", "Median", "Range", "Ratio", "p", "Only here")
    columns = [Column(title, justify="right", no_wrap=True) for title in titles]
    table = Table(Column("Side", overflow="fold"), *columns, box=None, pad_edge=False)
    for side in summary.sides:
        table.add_row(side.name, str(len(side.trials)), *_figures(side))
    out.print(table, soft_wrap=False)
    out.print()
    for side in summary.sides:
        out.print(f"{side.name}: {side.label}")
        for reason in dict.fromkeys(each.reason for each in side.failures):
            out.print(f"  failed: {reason}", style="yellow")
    if summary.first:
        out.print(f"Ratio is {summary.first} over the side, and p is Mann-Whitney's, two-sided.")
    if 1 < summary.seeds < 4:
        out.print("It takes four seeds for p to be able to fall below 0.05.")


def _figures(side: "Standing") -> list[str]:
    if not side.trials:
        return ["failed" if side.failures else "not run"]
    return [
        f"{side.median:,.0f}",
        f"{side.least:,}-{side.most:,}",
        "" if side.ratio is None else f"{side.ratio:.2f}",
        "" if side.p_value is None else f"{side.p_value:.2g}",
        f"{side.only:,}",
    ]
