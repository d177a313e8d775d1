"""Eager runs of code in a worker, which tell whether a compile would be worth its cost."""

import zlib
from typing import Any, NamedTuple

from neuri.code.simpler.probes import Seen, Span, TooLong, Watch, probed
from neuri.graph import Graph, passes
from neuri.graph.cut import frozen
from neuri.graph.program import Source
from neuri.libraries.common.executor import Executor
from neuri.libraries.common.library import Library
from neuri.oracle.compare import differences
from neuri.stages.observation import Failure, Observation, Place

_LISTED_ELEMENTS = 256  # An input that stands in for a larger tensor gets random values.


class Rehearsal(NamedTuple):
    lines: int  # How many it ran.
    hashes: dict[Place, int]  # Of what it showed.
    # A second model from the same module gives the same results, as a script takes for granted.
    repeats: bool = True


def rehearse(library: Library, executor: Executor, graph: Graph, lines: float) -> Rehearsal | None:
    """None if the graph may not run, raises an ordinary error, or takes more lines than these."""
    if library.refusal(graph):
        return None
    case, watch = executor.as_in_script(graph), Watch(2 * lines, lambda _: None)
    try:
        with watch.running():
            first = executor.eager(case)
            taken = watch.lines
            second = executor.eager(case) if isinstance(first, Observation) else first
    except TooLong:
        return None
    if isinstance(first, Failure):
        return Rehearsal(taken, {}) if first.internal else None
    hashes = {place: zlib.crc32(each.data.tobytes()) for place, each in first.values.items()}
    repeats = isinstance(second, Observation) and not any(differences(first, second, True))
    return Rehearsal(taken, hashes, repeats)


def probe(library: Library, executor: Executor, graph: Graph, lines: float) -> dict[Span, Seen]:
    """What the code's expressions give. It is empty if the code is too long to be watched."""
    program = graph.program()
    backward = any(step.name != "forward" for step in program.plan)

    def source_of(value: Any) -> Source | None:
        snapshot = executor.snapshot(value)
        return snapshot and frozen(snapshot, backward, _LISTED_ELEMENTS)

    watch = Watch(lines, source_of)
    for watched in passes.graphs_of([program._replace(code=probed(program.code))]):
        if not library.refusal(watched):
            case = executor.as_in_script(watched)
            try:
                with watch.running():
                    executor.eager(case)
            except TooLong:
                break
    return watch.seen
