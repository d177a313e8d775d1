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

from neuri.cli import cover_view
from neuri.cli.cover_files import LCOV, LCOV_HEADING, require_writable
from neuri.cli.cover_view import Grouping
from neuri.cli.output import JsonFlag, err, print_json, warn
from neuri.cli.watching import WatchOption
from neuri.errors import UserError
from neuri.process import sanitizers
from neuri.process.watched import watched_objects

if TYPE_CHECKING:
    from neuri.coverage import Numbering, Progress, Sites
    from neuri.libraries.common.library import Library
    from neuri.measure.cover.lines import LineCounters
    from neuri.measure.cover.measurement import Measurement
    from neuri.measure.cover.replay import Corpus

_STDERR = 2
_TWO_FORMS = "give one or two folders, or a command: neuri cover --library torch -- COMMAND..."
_NEEDS_COMPILER = "--coverage-file needs a compiler: add --target torch.inductor, say"


def cover(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="A [B] | -- COMMAND...",
            help="A campaign, a folder of graphs or a file from --out; two, to compare them; "
            "or, with --library, a Python command.",
        ),
    ],
    library: Annotated[
        str | None, typer.Option(help="Run a command, and measure this library in it.")
    ] = None,
    grouping: Annotated[
        Grouping,
        typer.Option("--by", help="What to list. `missed` is the largest functions never reached."),
    ] = Grouping.PART,
    top: Annotated[int, typer.Option(min=1, help="How many of them.")] = 25,
    saved: Annotated[
        Path | None, typer.Option("--out", "-o", help="Keep the result, to show or compare later.")
    ] = None,
    lcov: Annotated[
        Path | None, typer.Option(help="Write the lines and branches of a gcov or LLVM build.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(help="Also compile the graphs, and count this compiler's arcs.")
    ] = None,
    coverage_file: Annotated[
        Path | None, typer.Option(help="Write those Python arcs as a data file of coverage.py.")
    ] = None,
    edges: Annotated[
        bool, typer.Option("--edges", help="Also count jumps to blocks that have other ways in.")
    ] = False,
    _watch: WatchOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure the coverage of a corpus by replay, or of any Python command."""
    if not library and len(arguments) > 2:
        raise UserError(_TWO_FORMS)
    if library and (target or coverage_file):
        raise UserError("--target and --coverage-file are for a folder, and not for --library")
    if coverage_file and not target:
        raise UserError(_NEEDS_COMPILER)
    require_writable(saved, lcov, coverage_file, target)  # Before work that may take an hour.
    if not library and len(arguments) == 2:
        if saved or lcov or target or edges or grouping is Grouping.MISSED:
            raise UserError("a comparison takes no --out, --lcov, --target, --edges or --by missed")
        _compare(arguments, grouping, top, as_json)
        return
    if library:
        measured = _cover_command(library, arguments, lcov, edges, as_json)
    else:
        measured = _cover_path(Path(arguments[0]), lcov, target, coverage_file, edges)
    if saved:
        measured.save(saved)
    show = print_json if as_json else cover_view.print_report
    show(cover_view.report_of(measured, grouping, top))


def _compare(names: list[str], grouping: Grouping, top: int, as_json: bool) -> None:
    for name in names:
        if not os.path.exists(name):
            raise UserError(f"{name} does not exist; {_TWO_FORMS}")
    a, b = (_cover_path(Path(name)) for name in names)
    report = cover_view.comparison_of(a, b, grouping, top)
    if as_json:
        print_json(report)
    else:
        cover_view.print_comparison(report, names)


def _cover_command(
    name: str, command: list[str], lcov: Path | None, edges: bool, as_json: bool
) -> "Measurement":
    from neuri.libraries import registry
    from neuri.measure.cover.command import measure_command

    if Path(command[0]).is_dir():
        raise UserError(f"{command[0]} is a folder. To replay it, leave --library out.")
    library = registry.library(name)
    numbering = _numbering(library, edges)
    with _counting_lines(numbering, lcov) as counters:
        variables = counters.environment()
        variables |= sanitizers.options(for_people=True) if watched_objects() else {}
        result = measure_command(numbering, command, _STDERR if as_json else None, variables)
        lines = _read_lines(counters, lcov)
    for problem in result.problems:
        warn(f"part of the command was not measured: {problem}")
    if status := result.exit_status:
        end = f"failed with status {status}" if status > 0 else f"died of signal {-status}"
        warn(f"the command {end}; these are the sites that it had reached by then")
    curve = [point._asdict() for point in result.curve]
    facts = {**lines, "exit_status": status, "cpu_seconds": result.cpu_seconds, "curve": curve}
    return _measurement(library, numbering, result.sites, facts)


def _cover_path(
    path: Path,
    lcov: Path | None = None,
    target: str | None = None,
    coverage_file: Path | None = None,
    edges: bool = False,
) -> "Measurement":
    from neuri.measure.cover.measurement import Measurement

    if not path.is_file():
        return _cover_folder(path, lcov, target, coverage_file, edges)
    if lcov or target or edges:
        raise UserError(f"--lcov, --target and --edges need something to run, and {path} is a file")
    with mapping_progress() as progress:
        return Measurement.load(path, progress)


def _cover_folder(
    folder: Path, lcov: Path | None, target: str | None, coverage_file: Path | None, edges: bool
) -> "Measurement":
    from rich.progress import track

    from neuri.graph.outcome import Outcome
    from neuri.libraries import registry
    from neuri.measure.cover.replay import read_corpus, replay, replay_to_exit

    corpus = read_corpus(folder, lambda problem: warn(f"skipped {problem}"))
    names = sorted({graph.library for graph in corpus.graphs})
    if len(names) > 1:
        raise UserError(f"{folder} has graphs of {' and '.join(names)}; cover one at a time")
    library = registry.library(names[0])
    if target and registry.library_of(target).name != library.name:
        raise UserError(f"{folder} has graphs of {library.name}, which {target} cannot run")
    if target == library.eager:
        target = None  # The eager replay is all that there is to it.
    if coverage_file and not target:
        raise UserError(_NEEDS_COMPILER)
    numbering = _numbering(library, edges)
    graphs = track(
        corpus.graphs, "Replaying", console=err, transient=True, disable=not err.is_terminal
    )
    with _counting_lines(numbering, lcov) as counters:
        result = replay(library, numbering, graphs, corpus.array_folders, need_sites=not target)
        valid = replace(corpus, graphs=result.valid)
        if counters and (death := replay_to_exit(library, valid, counters.environment())):
            warn(f"running the valid graphs again, for their lines, ended in: {death}")
        facts = _read_lines(counters, lcov)
    if result.unavailable:
        warn(f"native coverage is unavailable: {result.unavailable}")
    for bug in result.bugs:
        warn(f"a bug in neuri stopped a graph: {bug}")
    facts["graphs"] = {each.value: result.outcomes[each] for each in Outcome}
    if target:
        facts["python"] = _cover_compiler(library, target, valid, coverage_file)
    return _measurement(library, numbering, result.sites, facts)


@contextmanager
def _counting_lines(numbering: "Numbering", lcov: Path | None) -> Iterator["LineCounters"]:
    from neuri.measure.cover.lines import LineCounters

    with tempfile.TemporaryDirectory(prefix="neuri-lines-") as folder:
        counters = LineCounters(numbering.files, Path(folder))
        if lcov and not counters:
            raise UserError(
                "--lcov needs a build made with gcc's --coverage, or with clang's "
                "-fprofile-instr-generate -fcoverage-mapping. For this one, try --by function."
            )
        yield counters


def _read_lines(counters: "LineCounters", lcov: Path | None) -> dict[str, Any]:
    from neuri.measure.cover.lines import count_lines

    if not counters:
        return {}
    text = counters.lcov()
    if lcov:
        LCOV.write(lcov, LCOV_HEADING + text)
    if not text:
        warn("no lines were counted: a process writes its counters only if it exits normally")
        return {}
    return {name.lower(): {"sites": hit, "total": total} for name, hit, total in count_lines(text)}


def _cover_compiler(
    library: "Library", target: str, corpus: "Corpus", coverage_file: Path | None
) -> list[dict[str, Any]]:
    from rich.progress import Progress as Bars

    from neuri.coverage import SiteSet
    from neuri.coverage.export import count_arcs, write_coverage_file
    from neuri.measure.cover.compiled import replay_compiled
    from neuri.measure.cover.parts import Part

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


def _numbering(library: "Library", edges: bool) -> "Numbering":
    from neuri.coverage import Numbering
    from neuri.libraries.common.library import no_native_files

    if not (files := [*library.native_files(), *watched_objects()]):
        warn(no_native_files(library))
    with mapping_progress() as progress:
        return Numbering.of(files, progress, True, edges)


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


def _measurement(
    library: "Library", numbering: "Numbering", sites: "Sites", facts: dict[str, Any]
) -> "Measurement":
    from neuri.measure.cover.measurement import Measurement

    if instrumented := numbering.instrumented():
        facts = {"instrumented": instrumented, **facts}
    return Measurement(library.name, library.version(), numbering, sites, facts)
