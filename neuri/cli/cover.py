"""`neuri cover`: the coverage of a corpus, or of any Python command."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from neuri.cli.output import JsonFlag, err, out, print_json, warn
from neuri.errors import UserError

if TYPE_CHECKING:
    from neuri.baselines.replay import Corpus
    from neuri.coverage import Numbering, Progress, Sites
    from neuri.targets.base import Library

_STDERR = 2


def cover(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="DIR | -- COMMAND...",
            help="A campaign or a folder of graphs; with --library, a Python command.",
        ),
    ],
    library: Annotated[
        str | None, typer.Option(help="Run a command, and measure this library in it.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(help="Also compile the graphs, and count this compiler's arcs.")
    ] = None,
    coverage_file: Annotated[
        Path | None, typer.Option(help="Write those Python arcs as a data file of coverage.py.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure the coverage of a corpus by replay, or of any Python command."""
    if library and (target or coverage_file):
        raise UserError("--target and --coverage-file are for a folder, and not for --library")
    if library:
        report = _cover_command(library, arguments, as_json)
    elif len(arguments) == 1:
        report = _cover_folder(Path(arguments[0]), target, coverage_file)
    else:
        raise UserError("give one folder, or a command: neuri cover --library torch -- COMMAND...")
    if as_json:
        print_json(report)
    else:
        _print_report(report)


def _cover_command(name: str, command: list[str], as_json: bool) -> dict[str, Any]:
    from neuri.baselines.command import measure_command
    from neuri.targets import registry

    if Path(command[0]).is_dir():
        raise UserError(f"{command[0]} is a folder. To replay it, leave --library out.")
    library = registry.library(name)
    numbering = _numbering(library)
    result = measure_command(numbering, command, stdout=_STDERR if as_json else None)
    for problem in result.problems:
        warn(f"part of the command was not measured: {problem}")
    if status := result.exit_status:
        end = f"failed with status {status}" if status > 0 else f"died of signal {-status}"
        warn(f"the command {end}; these are the sites that it had reached by then")
    facts = {"exit_status": status, "cpu_seconds": round(result.cpu_seconds, 2)}
    return _report(library, numbering, result.sites, facts)


def _cover_folder(folder: Path, target: str | None, coverage_file: Path | None) -> dict[str, Any]:
    from rich.progress import track

    from neuri.baselines.replay import read_corpus, replay
    from neuri.outcome import Outcome
    from neuri.targets import registry

    corpus = read_corpus(folder, lambda problem: warn(f"skipped {problem}"))
    names = sorted({graph.library for graph in corpus.graphs})
    if len(names) > 1:
        raise UserError(f"{folder} has graphs of {' and '.join(names)}; cover one at a time")
    library = registry.library(names[0])
    if target and registry.library_of(target).name != library.name:
        raise UserError(f"{folder} has graphs of {library.name}, which {target} cannot run")
    if target == library.targets[0]:
        target = None  # The eager replay is all that there is to it.
    if coverage_file:
        _check_coverage_file(coverage_file, target)
    numbering = _numbering(library)
    graphs = track(
        corpus.graphs, "Replaying", console=err, transient=True, disable=not err.is_terminal
    )
    result = replay(library, numbering, graphs, corpus.array_folders, need_sites=not target)
    if result.unavailable:
        warn(f"native coverage is unavailable: {result.unavailable}")
    for bug in result.bugs:
        warn(f"a bug in neuri stopped a graph: {bug}")
    facts: dict[str, Any] = {"graphs": {each.value: result.outcomes[each] for each in Outcome}}
    if target:
        valid = replace(corpus, graphs=result.valid)
        facts["python"] = _cover_compiler(library, target, valid, coverage_file)
    return _report(library, numbering, result.sites, facts)


def _check_coverage_file(path: Path, target: str | None) -> None:
    """Before the replay, which may take an hour."""
    if not target:
        raise UserError("--coverage-file needs a compiler: add --target torch.inductor, say")
    if path.is_dir() or not os.access(path.parent, os.W_OK | os.X_OK):
        raise UserError(f"cannot write {path}: name a file in a folder that you can write to")


def _cover_compiler(
    library: "Library", target: str, corpus: "Corpus", coverage_file: Path | None
) -> list[dict[str, Any]]:
    from rich.progress import Progress as Bars

    from neuri.baselines.compiled import replay_compiled
    from neuri.baselines.parts import Part
    from neuri.coverage import SiteSet
    from neuri.coverage.export import count_arcs, write_coverage_file

    with (
        tempfile.TemporaryDirectory(prefix="neuri-cover-") as scratch,
        Bars(console=err, transient=True, disable=not err.is_terminal) as bars,
    ):
        seen = SiteSet.create(Path(scratch, "sites"), 0)
        advance = partial(bars.advance, bars.add_task("Compiling", total=len(corpus.graphs)))
        lost = replay_compiled(library, target, corpus.graphs, corpus.array_folders, seen, advance)
    if lost:
        warn(f"{target} crashed, hung or ran out of memory on {lost} of the graphs")
    folders = library.python_folders()
    if coverage_file:
        write_coverage_file(coverage_file, folders, seen)
    return [
        Part(f"{each.parent.name}/{each.name}", *count_arcs(each, seen))._asdict()
        for each in folders
    ]


def _numbering(library: "Library") -> "Numbering":
    from neuri.coverage import Numbering

    with mapping_progress() as progress:
        return Numbering.of(library.native_files(), progress, with_llvm=True)


@contextmanager
def mapping_progress() -> Iterator["Progress"]:
    """Shows a library being mapped, and nothing if its map is cached."""
    from rich.progress import Progress as Bars

    bars = Bars(console=err, transient=True, disable=not err.is_terminal)
    tasks = {}
    with ExitStack() as stack:

        def show(path: Path, share: float) -> None:
            if path not in tasks:
                err.print(f"Mapping the branches of {path.name}. This happens once.")
                if err.is_terminal:
                    stack.enter_context(bars)
                tasks[path] = bars.add_task(path.name, total=1)
            bars.update(tasks[path], completed=share)

        yield show


def _report(
    library: "Library", numbering: "Numbering", sites: "Sites", facts: dict[str, Any]
) -> dict[str, Any]:
    from neuri.baselines.parts import divide

    own, llvm_total = (
        int((sites < numbering.own_sites).sum()),
        numbering.native_sites - numbering.own_sites,
    )
    llvm = {"llvm": {"sites": len(sites) - own, "total": llvm_total}} if llvm_total else {}
    return {
        "library": library.name,
        "version": library.version(),
        "sites": own,
        "total": numbering.own_sites,
        **llvm,
        **facts,
        "parts": [part._asdict() for part in divide(library.name, numbering, sites)],
    }


def _print_report(report: dict[str, Any]) -> None:
    from rich.table import Column, Table

    numbers = [Column(title, justify="right") for title in ("Reached", "Sites", "Share")]
    table = Table(f"{report['library']} {report['version']}", *numbers, box=None, pad_edge=False)
    rows = [*report["parts"], {**report, "name": "All native"}]
    if "llvm" in report:
        rows.append({**report["llvm"], "name": "LLVM and MLIR, counted apart"})
    for row in [*rows, *report.get("python", [])]:
        share = row["sites"] / max(row["total"], 1)
        table.add_row(row["name"], f"{row['sites']:,}", f"{row['total']:,}", f"{share:.1%}")
    out.print(table)
    if outcomes := report.get("graphs"):
        counts = ", ".join(f"{count:,} {name}" for name, count in outcomes.items() if count)
        out.print(f"Graphs: {counts}. Only the valid ones count.")
