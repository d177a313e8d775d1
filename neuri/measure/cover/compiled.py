"""What a compiler reaches for some graphs, by compiling them in fresh workers."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from neuri.coverage import Collector, Numbering, SiteSet
from neuri.coverage.tracer import Tracer
from neuri.errors import UserError
from neuri.graph import Graph
from neuri.libraries.common.library import Library
from neuri.oracle import Judge
from neuri.process import Channel, Death, Pool, Server


def replay_compiled(
    library: Library,
    target: str,
    graphs: Sequence[Graph],
    array_folders: Sequence[Path],
    seen: SiteSet,
    advance: Callable[[int], None] = lambda count: None,
    numbering: Numbering | None = None,
    environment: Mapping[str, str] | None = None,
) -> int:
    """Adds their Python arcs to `seen`, and returns how many graphs killed their worker instead.

    The graphs must be valid in eager mode. `advance` is told of each few that are done.
    With a `numbering`, native sites count too.
    """
    description = library.targets[target]
    size = description.tuning.batch_size
    batches = [graphs[start : start + size] for start in range(0, len(graphs), size)]
    folders = [folder.resolve() for folder in array_folders]
    lost = 0
    with (
        tempfile.TemporaryDirectory(prefix="neuri-cover-") as cache,
        Server(
            _load, library, target, Path(cache), folders, seen, numbering, env=environment
        ) as server,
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
    collector: Collector
    seen: SiteSet


def _load(
    library: Library,
    target: str,
    cache: Path,
    folders: list[Path],
    seen: SiteSet,
    numbering: Numbering | None,
) -> _State:
    collector = Collector(seen)
    tracer = Tracer(library.python_folders(), collector)
    judge = Judge(library, cache, array_folders=folders)
    judge.warm_up(target)
    if numbering and (reason := numbering.arm(collector)):
        raise UserError(f"native coverage is unavailable: {reason}")
    return _State(target, judge, tracer, collector, seen)


def _compile(state: _State, channel: Channel, batch: Sequence[Graph]) -> None:
    state.judge.judge(state.target, batch, around=lambda position: state.tracer.recording())
    state.seen.claim(state.collector.take())
