"""Makes seeds of the patterns that a library's compiler rewrites."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from neuri.errors import UserError
from neuri.files import Output, stamp, stamped
from neuri.graph import SUFFIX, Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.common.library import Draft, Library, PatternTable
from neuri.oracle import Verdict
from neuri.process import Channel, Death, Pool, Server
from neuri.rules import load_rules
from neuri.triage.executor import RemoteExecutor

_DRAFT_SECONDS = 120
_NAME_LENGTH = 60
_SEED = Output("an unedited seed from `neuri patterns`", stamped(r".*\n# Made by `neuri patterns`"))


@dataclass
class Harvest:
    patterns: int = 0
    drafted: int = 0  # Those for which a graph was found. Several may share one.
    fired: int | None = None  # How many of those fired on their graph, if that can be seen.
    seeds: int = 0
    faults: dict[str, str] = field(default_factory=dict)  # Why drafts were left out, by name.


def write_seeds(
    library: Library, folder: Path, cache: Path, tell: Callable[[str], None]
) -> Harvest:
    harvest = Harvest()
    drafts: dict[Graph, str] = {}
    with Server(_table, library) as server, Pool(server, 1) as pool:
        names, target = server.call(_contents)
        harvest.patterns = len(names)
        tell(f"Drafting graphs for {len(names):,} patterns.")
        for number, draft in pool.map(_draft, range(len(names)), _DRAFT_SECONDS):
            if isinstance(draft, Death):
                harvest.faults[names[number]] = str(draft)
            elif draft:
                harvest.drafted += 1
                if draft.fires is not None:
                    harvest.fired = (harvest.fired or 0) + draft.fires
                drafts.setdefault(draft.graph, names[number])
    tell(f"Judging {len(drafts):,} graphs on each target.")
    failing: dict[Graph, str] = {}
    with RemoteExecutor(library, cache, []) as executor:
        for name in library.targets:
            for graph, verdict in _judged(executor, name, [g for g in drafts if g not in failing]):
                if verdict.fault or verdict.outcome is Outcome.INVALID:
                    failing[graph] = f"{name}: {verdict.message}"
    used: Counter[str] = Counter()
    for graph, name in drafts.items():
        stem = re.sub(r"\W+", "_", name).strip("_")[:_NAME_LENGTH]
        used[stem.lower()] += 1
        stem += f"-{count}" if (count := used[stem.lower()]) > 1 else ""
        if graph in failing:
            harvest.faults[stem] = failing[graph]
            continue
        head, _, rest = graph.text().partition("\n")
        note = f"# Made by `neuri patterns` from a pattern of {target} {library.version()}."
        if _SEED.try_write(path := folder / f"{stem}{SUFFIX}", stamp(f"{head}\n", note, rest)):
            harvest.seeds += 1
        else:
            tell(f"Left {path} alone, as it is not {_SEED.description}.")
    return harvest


def _judged(
    executor: RemoteExecutor, name: str, graphs: list[Graph]
) -> Iterator[tuple[Graph, Verdict]]:
    """Judges each graph in all variants that suit it, but for the dynamic and the costly ones."""
    target = executor.library.targets[name]
    executor.warm_up(name)
    suiting = {graph: executor.variants(name, graph, target.time_limit) for graph in graphs}
    for variant in [
        each for each in target.variants if each not in {"dynamic", *target.tuning.costly}
    ]:
        pipeline, left = (
            target.pipeline(variant),
            [g for g in graphs if variant in suiting[g]],
        )
        for start in range(0, len(left), target.tuning.batch_size):
            batch = left[start : start + target.tuning.batch_size]
            yield from zip(
                batch, executor.judge(name, pipeline, batch, target.time_limit), strict=True
            )


def _table(library: Library) -> PatternTable:
    if (table := library.pattern_table(load_rules(library.name))) is None:
        raise UserError(f"{library.name} has no table of patterns that neuri can read")
    return table


def _contents(table: PatternTable) -> tuple[list[str], str]:
    return table.names(), table.target


def _draft(table: PatternTable, _: Channel, number: int) -> Draft | None:
    return table.draft(number)
