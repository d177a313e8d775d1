"""Merges corpora into a small one with the same coverage."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from neuri.coverage import Numbering
from neuri.fuzz.minimise import Minimiser
from neuri.fuzz.seeds import read_seeds
from neuri.graph import SUFFIX, Graph, copy_arrays
from neuri.libraries import registry
from neuri.libraries.common.library import Library
from neuri.store import Folder, Store


@dataclass
class Distilled:
    graphs: int = 0
    failed: int = 0  # Graphs that do not run.
    sites: int = 0  # Of the eager replay.
    kept: dict[str, list[Graph]] = field(default_factory=dict)  # By target.


def distil(
    places: Sequence[Path],
    numbering: Callable[[Library], Numbering],
    step: Callable[[], None],
    warn: Callable[[str], None],
) -> Distilled:
    """`places` are campaign folders, other folders of graphs, and graph files."""
    campaigns = [place for place in places if Folder(place).database.is_file()]
    others = [place for place in places if place not in campaigns]
    seeds = read_seeds(others, warn) if others else []
    result, compiled = Distilled(), _Compiled()
    eager: defaultdict[str, dict[Graph, None]] = defaultdict(dict)
    for graph in [*(seed.graph for seed in seeds), *_entries(campaigns, compiled, warn)]:
        eager[graph.library][graph] = None
    arrays = {*(Folder(place).arrays for place in campaigns), *(seed.path.parent for seed in seeds)}
    for name, graphs in eager.items():
        library = registry.library(name)
        # Large graphs reach much, and the passes that follow then prefer the small ones.
        ordered = sorted(graphs, key=lambda graph: (-len(graph), graph.elements, graph.digest))
        # What code is worth shows in a compiler, and not in the eager replay, so all of it stays.
        code = [graph for graph in ordered if graph.has_code]
        with Minimiser(library, numbering(library), list(arrays)) as minimiser:
            cover = minimiser.cover([each for each in ordered if not each.has_code], step)
        result.graphs += len(graphs)
        result.failed += cover.failed
        result.sites += sum(map(len, cover.sites.values()))
        result.kept[library.eager] = [*cover.sites, *code]
    result.graphs += compiled.offered
    result.kept |= {target: list(graphs) for target, graphs in compiled.kept.items()}
    return result


def write_corpus(kept: dict[str, list[Graph]], folder: Path) -> None:
    for target, graphs in kept.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for graph in graphs:
            path = folder / target / f"{graph.digest:016x}{SUFFIX}"
            path.write_text(graph.text(), encoding="utf-8")
            copy_arrays(graph, path.parent)


class _Compiled:
    """A compiler's graphs take hours to replay, so the sites that were stored decide."""

    def __init__(self) -> None:
        self.offered = 0
        self.kept: defaultdict[str, dict[Graph, None]] = defaultdict(dict)
        self._seen: defaultdict[str, set[int]] = defaultdict(set)  # By build.

    def offer(self, target: str, graph: Graph, build: str, sites: set[int]) -> None:
        self.offered += 1
        # A graph without sites has not run on its build yet, so nothing is known of it.
        if not sites or not sites <= self._seen[build]:
            self._seen[build] |= sites
            self.kept[target][graph] = None


def _entries(
    campaigns: list[Path], compiled: _Compiled, warn: Callable[[str], None]
) -> Iterator[Graph]:
    """Yields the fast loop's graphs. The others are offered to `compiled`."""
    for place in campaigns:
        with Store(place) as store:
            builds = {
                name: store.get(f"library {name}")["build"] for name in store.status().libraries
            }
            for target in store.entries.targets():
                for entry, sites, _ in store.entries.of(target, lambda why: warn(f"skipped {why}")):
                    graph = entry.graph
                    library = registry.known_library(graph.library)
                    if refusal := library.refusal(graph):
                        warn(f"skipped {store.folder.entry(target, graph.digest)}: {refusal}")
                    elif target == library.eager:
                        yield graph
                    else:
                        compiled.offer(target, graph, builds[graph.library], set(sites.tolist()))
