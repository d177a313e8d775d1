"""Finds and reads the graphs that a campaign starts from."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import neuri
from neuri.errors import UserError
from neuri.graph import SUFFIX, Graph, arrays_of, read_graph
from neuri.libraries import registry


class Seed(NamedTuple):
    path: Path
    graph: Graph
    arrays: Sequence[Path] = ()  # A campaign copies them only once it keeps the graph.


def bundled() -> Path:
    """Inside the package when it is installed, and beside it in a checkout."""
    package = Path(neuri.__file__).parent
    return package / "corpus" if (package / "corpus").is_dir() else package.parent / "corpus"


def read_seeds(places: Sequence[Path], warn: Callable[[str], None]) -> list[Seed]:
    """The usable graphs in the files and folders. Raises UserError if there is none."""
    seeds: dict[int, Seed] = {}
    for path in _files(places, warn):
        try:
            graph = read_graph(path)
            _check(path, graph)
        except UserError as error:
            warn(f"skipped {error}")
        else:
            seeds.setdefault(graph.digest, Seed(path, graph, arrays_of(graph)))
    if not seeds:
        raise UserError(f"there is no usable {SUFFIX} file in {', '.join(map(str, places))}")
    return list(seeds.values())


def _files(places: Sequence[Path], warn: Callable[[str], None]) -> Iterator[Path]:
    for place in places:
        if place.is_dir():
            # A name that starts with a dot is an editor's or an archiver's, not a graph.
            yield from (p for p in sorted(place.rglob(f"*{SUFFIX}")) if not p.name.startswith("."))
        elif not place.exists():
            raise UserError(f"{place} does not exist")
        elif place.suffix == ".py":
            warn(f"skipped {place}: make seeds of a model with `neuri import {place} -o DIR`")
        else:
            yield place


def _check(path: Path, graph: Graph) -> None:
    try:
        refusal = registry.known_library(graph.library).refusal(graph)
        arrays_of(graph)
    except UserError as error:
        refusal = str(error)
    if refusal or not (len(graph) or graph.has_code):
        raise UserError(f"{path}: {refusal or 'the graph has no nodes'}")
