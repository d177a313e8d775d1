"""Writes Python sites as a `.coverage` file, from which coverage.py makes its reports.

The arcs here are numbered from the start of the Python sites.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from coverage import Coverage, CoverageData
from coverage.exceptions import CoverageException
from coverage.python import PythonFileReporter

from neuri.coverage.instrument import ONWARD, Arc, instrument
from neuri.errors import UserError


def write_coverage_file(path: Path, folders: Sequence[Path], seen: Container[int]) -> None:
    """Replaces `path` with the lines and arcs of the files under `folders` that the set has."""
    config = Coverage(data_file=None, config_file=False)
    traced = {}
    for file, arcs, taken in _files(folders, seen):
        possible = PythonFileReporter(str(file), config).arcs() if taken else set()
        traced[str(file)] = _follow(arcs, taken, possible)
    try:
        data = CoverageData(path)
        data.erase()
        data.add_arcs(traced)
        data.touch_files(traced)
    except (CoverageException, OSError) as error:
        raise UserError(f"cannot write {path}: {error}") from error


def count_arcs(folder: Path, seen: Container[int]) -> tuple[int, int]:
    """How many of the arcs under the folder the set has, and how many there are."""
    counts = [(len(taken), len(arcs)) for _, arcs, taken in _files([folder], seen)]
    return sum(taken for taken, _ in counts), sum(total for _, total in counts)


def _files(
    folders: Sequence[Path], seen: Container[int]
) -> Iterator[tuple[Path, list[Arc], list[Arc]]]:
    for file in sorted(file for folder in folders for file in folder.resolve().rglob("*.py")):
        try:
            _, arcs, first_site = instrument(file)
        except SyntaxError:
            continue  # Written for a later Python, so it cannot have run.
        numbered = enumerate(arcs, first_site)
        yield file, arcs, [arc for site, arc in numbered if site in seen]


def _follow(
    arcs: list[Arc], taken: list[Arc], possible: Iterable[tuple[int, int]]
) -> set[tuple[int, int]]:
    """The steps of the taken arcs, and those that must have come next unless something raised."""
    successors = defaultdict(set)
    for line, following in possible:
        successors[line].add(following)
    probed = defaultdict(set)
    for arc in arcs:
        probed[arc[-2]].add(arc[-1])

    steps = set()
    pending = [step for arc in taken for step in pairwise(arc)]
    while pending:
        line, following = pending.pop()
        is_entry = line < 0 < following
        if not is_entry and following not in successors[line]:
            # An exit of a branch that is not instrumented, or a line that Python optimises away.
            others = successors[line] - probed[line] if following == ONWARD else successors[line]
            if len(others) != 1:
                continue
            (following,) = others
        if (line, following) not in steps:
            steps.add((line, following))
            if following > 0 and len(successors[following]) == 1:
                pending += [(following, only) for only in successors[following]]
    return steps
