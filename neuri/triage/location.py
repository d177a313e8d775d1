"""Finds the part of a compiler that a wrong result comes from, and the settings that it needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from neuri.oracle import Verdict
from neuri.oracle.verdict import WRONG_RESULTS
from neuri.stages.stage import narrowed
from neuri.triage.executor import RemoteExecutor
from neuri.triage.finding import Fault
from neuri.triage.identity import same_fault

_BATCH = 4  # So many compiles share a build. The time is checked only between batches.


@dataclass(frozen=True)
class Location:
    parts: tuple[str, ...] = ()  # The result is right without any one of these.
    remainder: str = ""  # If no part is to blame, what is left.
    workarounds: tuple[str, ...] = ()  # With each, the result was right.


def with_fewest_settings(
    executor: RemoteExecutor, fault: Fault, seconds: float, in_time: Callable[[], bool]
) -> Fault:
    """Leaves out halves of the variant's settings, then quarters, and so on."""
    if (pipeline := fault.pipeline) is None:
        return fault
    kept = pipeline.stage.settings(pipeline.variant)
    size = len(kept)
    while size > 1:
        size, start = (size + 1) // 2, 0
        while start < len(kept) and size < len(kept) and in_time():
            rest = kept[:start] + kept[start + size :]
            fewer = pipeline._replace(variant=narrowed(pipeline.variant, rest))
            [verdict] = executor.judge(fault.target, fewer, [fault.graph], seconds)
            if same_fault(fault.verdict, verdict):
                kept, fault = rest, replace(fault, pipeline=fewer, verdict=verdict)
            else:
                start += size
    return fault


def locate(
    executor: RemoteExecutor, fault: Fault, seconds: float, in_time: Callable[[], bool]
) -> Location | None:
    """None if the parts that mended the fault's reduced form do not mend this one."""
    pipeline = fault.pipeline
    if pipeline is None or fault.kind not in WRONG_RESULTS or fault.verdict.blame:
        return Location()

    def mending(parts: Sequence[str]) -> list[str]:
        verdicts = executor.judge_without(fault.target, pipeline, fault.graph, parts, seconds)
        return [part for part, each in zip(parts, verdicts, strict=True) if _is_right(each)]

    def mending_in_time(parts: Sequence[str]) -> list[str]:
        batches = (parts[at : at + _BATCH] for at in range(0, len(parts), _BATCH))
        return [part for batch in batches if in_time() for part in mending(batch)]

    known = sorted(fault.parts)[: None if in_time() else 1]
    parts = mending(known) if known else []
    if fault.parts and not parts:
        return None
    if pipeline.stage.remainder and not (parts or executor.parts(fault.graph, pipeline)):
        executor.judge(fault.target, pipeline, [fault.graph], seconds)  # That notes its parts.
    for group in () if parts else executor.parts(fault.graph, pipeline):
        if parts := mending_in_time(group):
            break
    switches = pipeline.stage.switches(parts)
    helping = parts + mending_in_time([each.part for each in switches if each.part not in parts])
    switches = [each for each in switches if each.part in helping]
    parts += [each.place for each in switches if each.place]
    remainder = pipeline.stage.remainder if in_time() and not parts else ""
    return Location(tuple(parts), remainder, tuple(each.statement for each in switches))


def _is_right(verdict: Verdict) -> bool:
    return verdict.tested and not verdict.fault
