"""`neuri infer`: learns operator rules from the installed library."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neuri.cli.exits import EXIT_INTERRUPTED
from neuri.cli.output import JsonFlag, err, out, print_json, warn
from neuri.cli.watching import WatchOption
from neuri.errors import UserError

if TYPE_CHECKING:
    from neuri.infer.pipeline import Progress

_PHASES = {"records": "Tracing", "families": "Measuring families", "inferred": "Inferring rules"}
_PLAIN_LINES = 10  # For each phase, where the output is not a terminal.


def infer(
    library_name: Annotated[str, typer.Argument(metavar="LIBRARY", help="Such as torch.")],
    folder: Annotated[
        Path, typer.Option("--out", "-o", help="Where to write. An existing folder is resumed.")
    ] = Path("neuri-rules"),
    apis: Annotated[
        list[str] | None, typer.Option("--api", help="Only this API, such as conv2d. Repeatable.")
    ] = None,
    scripts: Annotated[
        list[Path] | None,
        typer.Option("--trace", help="Learn from this script's or graph's calls. Repeatable."),
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Operators at a time.", show_default="one per core")
    ] = None,
    _watch: WatchOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Learn records and rules from the library's own samples, or from your scripts."""
    from neuri.fuzz.seeds import bundled
    from neuri.fuzz.settings import usable_jobs
    from neuri.infer import pipeline
    from neuri.libraries import registry

    library = registry.library(library_name)
    for script in scripts or ():
        if not script.is_file():
            raise UserError(f"{script}: no such script")
    seeds = [] if apis else sorted((bundled() / library.name).glob("*.graph"))
    try:
        with _progress() as progress:
            summary = pipeline.infer(
                library,
                library.catalogue(),
                folder,
                apis=apis or (),
                scripts=scripts or seeds,
                own_samples=not scripts,
                jobs=jobs or usable_jobs([library.eager]),
                progress=progress,
            )
    except KeyboardInterrupt:
        err.print("Stopped. The same command goes on from here.")
        raise typer.Exit(EXIT_INTERRUPTED) from None
    for topic, problem in summary.problems.items():
        warn(f"{topic} was cut short: {problem}")
    if as_json:
        print_json(asdict(summary))
        return
    counts = summary.entries
    out.print(
        f"{counts['records']} records, {counts['families']} family rules and "
        f"{counts['inferred']} inferred rules, from {summary.probes} calls "
        f"in {summary.cpu_seconds:.0f} CPU seconds."
    )
    out.print(f"See them with: neuri rules {library.name} --from {folder}")
    if summary.findings:
        out.print(
            f"{len(summary.findings)} crashes and internal errors are in {folder / 'findings'}."
        )


@contextmanager
def _progress() -> Iterator["Progress"]:
    from rich.progress import MofNCompleteColumn, Progress, TaskID

    bars: dict[str, TaskID] = {}
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=err, disable=not err.is_terminal) as display:

        def show(phase: str, done: int, total: int) -> None:
            first = phase not in bars
            if first:
                bars[phase] = display.add_task(_PHASES[phase], total=total)
            display.update(bars[phase], completed=done)
            step = max(total // _PLAIN_LINES, 1)
            if not err.is_terminal and (first or done % step == 0 or done == total):
                err.print(f"{_PHASES[phase]}: {done} of {total}")

        yield show
