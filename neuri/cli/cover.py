"""`neuri cover`: the coverage of a corpus, or of any Python command."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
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

_NEEDS_LINES = (
    "{} needs a build made with gcc's --coverage, or with clang's "
    "-fprofile-instr-generate -fcoverage-mapping. For this one, try --by function."
)


@dataclass(frozen=True)
class _Wanted:
    """What to measure besides the native sites."""

    lcov: Path | None = None
    folders: bool = False
    target: str | None = None
    coverage_file: Path | None = None
    edges: bool = False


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
        typer.Option(
            "--by",
            help="What to list. `missed` is the largest functions never reached, and `folder` "
            "the source folders with the most branches not taken.",
        ),
    ] = Grouping.PART,
    top: Annotated[int, typer.Option(min=1, help="How many of them.")] = 25,
    saved: Annotated[
        Path | None, typer.Option("--out", "-o", help="Keep the result, to show or compare later.")
    ] = None,
    lcov: Annotated[
        Path | None, typer.Option(help="Write the lines and branches of a gcov or LLVM build.")
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(help="Also count this compiler's arcs. Graphs are compiled for it."),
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
    if coverage_file and not target:
        raise UserError(_NEEDS_COMPILER)
    require_writable(saved, lcov, coverage_file, target)  # Before work that may take an hour.
    if not library and len(arguments) == 2:
        if saved or lcov or target or edges or grouping in (Grouping.MISSED, Grouping.FOLDER):
            raise UserError(
                "a comparison takes no --out, --lcov, --target, --edges, --by missed or --by folder"
            )
        _compare(arguments, grouping, top, as_json)
        return
    wanted = _Wanted(lcov, grouping is Grouping.FOLDER, target, coverage_file, edges)
    if library:
        measured = _cover_command(library, arguments, wanted, as_json)
    else:
        measured = _cover_path(Path(arguments[0]), wanted)
    if saved:
        measured.save(saved)
    show = print_json if as_json else cover_view.print_report
    show(cover_view.report_of(measured, grouping, top))


def _compare(names: list[str], grouping: Grouping, top: int, as_json: bool) -> None:
    for name in names:
        if not os.path.exists(name):
            raise UserError(f"{name} does not exist; {_TWO_FORMS}")
    a, b = (_cover_path(Path(name), _Wanted()) for name in names)
    report = cover_view.comparison_of(a, b, grouping, top)
    if as_json:
        print_json(report)
    else:
        cover_view.print_comparison(report, names)


def _cover_command(name: str, command: list[str], wanted: _Wanted, as_json: bool) -> "Measurement":
    from neuri.libraries import registry
    from neuri.measure.cover.command import measure_command

    if Path(command[0]).is_dir():
        raise UserError(f"{command[0]} is a folder. To replay it, leave --library out.")
    library = registry.library(name)
    target = _compiler(library, wanted, "the command is measured in")
    folders = library.python_folders() if target else []
    numbering = _numbering(library, wanted.edges)
    with _counting_lines(numbering, wanted) as counters:
        variables = counters.environment()
        variables |= sanitizers.options(for_people=True) if watched_objects() else {}
        stdout = _STDERR if as_json else None
        result = measure_command(numbering, command, stdout, variables, python_folders=folders)
        lines = _read_lines(counters, wanted.lcov)
    for problem in result.problems:
        warn(f"part of the command was not measured: {problem}")
    if status := result.exit_status:
        end = f"failed with status {status}" if status > 0 else f"died of signal {-status}"
        warn(f"the command {end}; these are the sites that it had reached by then")
    curve = [point._asdict() for point in result.curve]
    facts = {**lines, "exit_status": status, "cpu_seconds": result.cpu_seconds, "curve": curve}
    measured = _measurement(library, numbering, result.sites, facts)
    return _with_arcs_counted(measured, folders, wanted) if target else measured


def _cover_path(path: Path, wanted: _Wanted) -> "Measurement":
    from neuri.measure.cover.measurement import Measurement

    if not path.is_file():
        return _cover_folder(path, wanted)
    if wanted.lcov or wanted.target or wanted.edges:
        raise UserError(f"--lcov, --target and --edges need something to run, and {path} is a file")
    with mapping_progress() as progress:
        measured = Measurement.load(path, progress)
    if wanted.folders and "folders" not in measured.facts:
        raise UserError(_NEEDS_LINES.format("--by folder"))
    return measured


def _cover_folder(folder: Path, wanted: _Wanted) -> "Measurement":
    import numpy as np
    from rich.progress import track

    from neuri.graph.outcome import Outcome
    from neuri.libraries import registry
    from neuri.measure.cover.replay import read_corpus, replay, replay_to_exit

    corpus = read_corpus(folder, lambda problem: warn(f"skipped {problem}"))
    names = sorted({graph.library for graph in corpus.graphs})
    if len(names) > 1:
        raise UserError(f"{folder} has graphs of {' and '.join(names)}; cover one at a time")
    library = registry.library(names[0])
    target = _compiler(library, wanted, f"{folder} has graphs of")
    numbering = _numbering(library, wanted.edges)
    graphs = track(
        corpus.graphs, "Replaying", console=err, transient=True, disable=not err.is_terminal
    )
    with _counting_lines(numbering, wanted) as counters:
        result = replay(library, numbering, graphs, corpus.array_folders, need_sites=not target)
        valid, sites = replace(corpus, graphs=result.valid), result.sites
        if counters and (death := replay_to_exit(library, valid, counters.environment())):
            warn(f"running the valid graphs again, for their lines, ended in: {death}")
        if target:
            arcs = _compile(library, target, valid, counters)
            sites = np.concatenate([sites, arcs + np.uint32(numbering.native_sites)])
        facts = _read_lines(counters, wanted.lcov)
    if result.unavailable:
        warn(f"native coverage is unavailable: {result.unavailable}")
    for bug in result.bugs:
        warn(f"a bug in neuri stopped a graph: {bug}")
    facts["graphs"] = {each.value: result.outcomes[each] for each in Outcome}
    measured = _measurement(library, numbering, sites, facts)
    return _with_arcs_counted(measured, library.python_folders(), wanted) if target else measured


def _compiler(library: "Library", wanted: _Wanted, subject: str) -> str | None:
    """None for eager mode, which the native sites measure."""
    from neuri.libraries import registry

    if wanted.target and registry.library_of(wanted.target).name != library.name:
        raise UserError(f"{subject} {library.name}, which {wanted.target} cannot run")
    target = None if not wanted.target or wanted.target == library.eager else wanted.target
    if wanted.coverage_file and not target:
        raise UserError(_NEEDS_COMPILER)
    return target


@contextmanager
def _counting_lines(numbering: "Numbering", wanted: _Wanted) -> Iterator["LineCounters"]:
    from neuri.measure.cover.lines import LineCounters

    with tempfile.TemporaryDirectory(prefix="neuri-lines-") as folder:
        counters = LineCounters(numbering.files, Path(folder))
        if not counters and (wanted.lcov or wanted.folders):
            raise UserError(_NEEDS_LINES.format("--lcov" if wanted.lcov else "--by folder"))
        yield counters


def _read_lines(counters: "LineCounters", lcov: Path | None) -> dict[str, Any]:
    from neuri.measure.cover.lcov import branches_by_folder, count_lines

    if not counters:
        return {}
    text = counters.lcov()
    if lcov:
        LCOV.write(lcov, LCOV_HEADING + text)
    if not text:
        warn("no lines were counted: a process writes its counters only if it exits normally")
        return {}
    lines, folders = count_lines(text), branches_by_folder(text)
    taken, total = sum(each.sites for each in folders), sum(each.total for each in folders)
    return {
        "lines": {"sites": lines.sites, "total": lines.total},
        "branches": {"sites": taken, "total": total},
        "folders": [each._asdict() for each in folders],
    }


def _compile(
    library: "Library", target: str, corpus: "Corpus", counters: "LineCounters"
) -> "Sites":
    """The Python arcs of the graphs."""
    from rich.progress import Progress as Bars

    from neuri.coverage import SiteSet
    from neuri.measure.cover.compiled import replay_compiled

    if counters.need_exit:
        warn(f"this build writes its counters only at exit, so the lines of {target} are left out")
    with (
        tempfile.TemporaryDirectory(prefix="neuri-cover-") as scratch,
        Bars(console=err, transient=True, disable=not err.is_terminal) as bars,
    ):
        seen = SiteSet.create(Path(scratch, "sites"), 0)
        advance = partial(bars.advance, bars.add_task("Compiling", total=len(corpus.graphs)))
        graphs, folders, variables = corpus.graphs, corpus.array_folders, counters.environment()
        lost = replay_compiled(library, target, graphs, folders, seen, advance, None, variables)
    if lost:
        warn(f"{target} crashed, hung or ran out of memory on {lost} of the graphs")
    return seen.sites()


def _with_arcs_counted(
    measured: "Measurement", folders: list[Path], wanted: _Wanted
) -> "Measurement":
    from neuri.coverage.export import count_arcs, write_coverage_file
    from neuri.measure.cover.parts import Part

    arcs = set(measured.arcs.tolist())
    if wanted.coverage_file:
        write_coverage_file(wanted.coverage_file, folders, arcs)
    parts = [Part(f"{each.parent.name}/{each.name}", *count_arcs(each, arcs)) for each in folders]
    return replace(measured, facts={**measured.facts, "python": [each._asdict() for each in parts]})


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
