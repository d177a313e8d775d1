"""The Python arcs that a compiler takes for some graphs, by compiling them in fresh workers."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from neuri.coverage import Probe, SiteSet
from neuri.coverage.tracer import Tracer
from neuri.graph import Graph
from neuri.oracles import Judge
from neuri.targets.base import Library
from neuri.worker import Channel, Death, Pool, Server


def replay_compiled(
    library: Library,
    target: str,
    graphs: Sequence[Graph],
    array_folders: Sequence[Path],
    seen: SiteSet,
    advance: Callable[[int], None] = lambda count: None,
) -> int:
    """Adds the arcs to `seen`, and returns how many graphs killed their worker and added none.

    The graphs must be valid in eager mode. `advance` is told of each few that are done.
    """
    description = library.testbed().targets[target]
    size = description.batch_size
    batches = [graphs[start : start + size] for start in range(0, len(graphs), size)]
    folders = [folder.resolve() for folder in array_folders]
    lost = 0
    with (
        tempfile.TemporaryDirectory(prefix="neuri-cover-") as cache,
        Server(_load, library, target, Path(cache), folders, seen) as server,
        Pool(server, 1) as pool,
    ):
        while batches:
            singles: list[Sequence[Graph]] = []
            for batch, death in pool.map(_compile, batches, description.time_limit):
                if isinstance(death, Death) and len(batch) > 1:
                    singles += [[graph] for graph in batch]
                else:
                    lost += isinstance(death, Death)
                    advance(len(batch))
            batches = singles
    return lost


@dataclass(frozen=True)
class _State:
    target: str
    judge: Judge
    tracer: Tracer
    probe: Probe
    seen: SiteSet


def _load(library: Library, target: str, cache: Path, folders: list[Path], seen: SiteSet) -> _State:
    probe = Probe(seen)
    tracer = Tracer(library.python_folders(), probe)
    judge = Judge(library.testbed(), cache, array_folders=folders)
    judge.warm_up(target)
    return _State(target, judge, tracer, probe, seen)


def _compile(state: _State, channel: Channel, batch: Sequence[Graph]) -> None:
    state.judge.judge(state.target, batch, around=lambda position: state.tracer.recording())
    state.seen.claim(state.probe.take())
