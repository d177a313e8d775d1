"""The coverage of graphs, by running them again in fresh workers. Only valid graphs count."""

import ctypes
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from neuri.coverage import Collector, Numbering, Sites, SiteSet
from neuri.errors import UserError
from neuri.graph import SUFFIX, Graph, find_arrays_in, read_graph
from neuri.graph.outcome import Outcome, Result
from neuri.libraries.common.library import Backend, Library
from neuri.process import Channel, Death, Pool, Server

# CPU seconds for one graph. The first few trap at tens of thousands of sites, and import modules.
_SECONDS = 30.0


@dataclass(frozen=True)
class Replay:
    sites: Sites
    valid: list[Graph]
    outcomes: Counter[Outcome]  # A crash, a hang and an exhausted memory count as faults.
    bugs: list[str]  # Our own errors, each once.
    unavailable: str | None  # Why no site could be measured.
    growth: list[int]  # The number of sites after each graph.


@dataclass(frozen=True)
class Corpus:
    graphs: list[Graph]
    array_folders: list[Path]


def read_corpus(folder: Path, skipped: Callable[[str], None]) -> Corpus:
    """The corpus of a campaign folder, or all the graph files under any other."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder")
    root = folder / "corpus" if (folder / "corpus").is_dir() else folder
    paths = sorted(root.rglob(f"*{SUFFIX}"))
    graphs = []
    for path in paths:
        try:
            graphs.append(read_graph(path))
        except UserError as error:
            skipped(str(error))
    if not graphs:
        raise UserError(f"there is no usable {SUFFIX} file under {root}")
    return Corpus(graphs, [folder / "arrays", *dict.fromkeys(path.parent for path in paths)])


def replay(
    library: Library,
    numbering: Numbering,
    graphs: Iterable[Graph],
    array_folders: Sequence[Path] = (),
    need_sites: bool = True,
) -> Replay:
    """Runs the graphs eagerly. If sites are needed and cannot be measured, raises UserError."""
    valid, growth = [], []
    outcomes: Counter[Outcome] = Counter()
    bugs: dict[str, None] = {}
    with tempfile.TemporaryDirectory(prefix="neuri-cover-") as scratch:
        seen = SiteSet.create(Path(scratch, "sites"), numbering.native_sites)
        folders = [folder.resolve() for folder in array_folders]
        with Server(_load, library, seen, folders) as server, Pool(server, 1) as pool:
            unavailable = server.call(_arm, numbering)
            if unavailable and need_sites:
                raise UserError(f"native coverage is unavailable: {unavailable}")
            for graph, result in pool.map(_run, graphs, _SECONDS):
                growth.append(len(seen))
                if isinstance(result, Death):
                    outcomes[Outcome.FAULT] += 1
                    continue
                outcomes[result.outcome] += 1
                if result.outcome is Outcome.VALID:
                    valid.append(graph)
                elif result.outcome is Outcome.BUG:
                    bugs[result.message] = None
        return Replay(seen.sites(), valid, outcomes, list(bugs), unavailable, growth)


def replay_to_exit(
    library: Library, corpus: Corpus, environment: Mapping[str, str]
) -> Death | None:
    """Runs valid graphs in a process that exits as a program does, so that it writes its counters.

    Returns its death if it did not get that far.
    """
    folders = [folder.resolve() for folder in corpus.array_folders]
    with Server(_load_backend, library, folders, env=environment) as server:
        death = server.run(_run_and_exit, corpus.graphs, seconds=None)
    return None if death.exit_code == 0 else death


def _run_and_exit(backend: Backend, channel: Channel, graphs: Sequence[Graph]) -> Death:
    for graph in graphs:
        channel.begin(b"", _SECONDS)
        backend.run(graph)
        channel.end()
    ctypes.CDLL(None).exit(0)
    raise AssertionError("exit returned")


def _load_backend(library: Library, folders: list[Path]) -> Backend:
    for folder in folders:
        find_arrays_in(folder)
    return library.load()


@dataclass(frozen=True)
class _State:
    library: Library
    backend: Backend
    collector: Collector
    seen: SiteSet


def _load(library: Library, seen: SiteSet, folders: list[Path]) -> _State:
    return _State(library, _load_backend(library, folders), Collector(seen), seen)


def _arm(state: _State, numbering: Numbering) -> str | None:
    return numbering.arm(state.collector)


def _run(state: _State, channel: Channel, graph: Graph) -> Result:
    if refusal := state.library.refusal(graph):
        return Result(Outcome.INVALID, refusal)
    try:
        result = state.backend.run(graph)
    except UserError as error:
        result = Result(Outcome.INVALID, str(error))
    except MemoryError:
        raise
    except Exception as error:
        result = Result(Outcome.BUG, f"{type(error).__name__}: {error}")
    sites = state.collector.take()
    if result.outcome is Outcome.VALID:
        state.seen.claim(sites)
    else:
        # Not `reopen`, whose delay could hide a site from the one valid graph that reaches it.
        state.collector.rearm(sites)
    return result
