"""Judges one graph or model file, in every variant of a target that applies to it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from neuri._core import Rules
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.oracle import Case, Kind, Verdict
from neuri.oracle.deaths import HUGE_ARGUMENT, is_excused
from neuri.oracle.traits import apply_traits
from neuri.oracle.verdict import DEATHS, excused, gravest
from neuri.stages.stage import Pipeline
from neuri.triage.executor import RemoteExecutor
from neuri.triage.identity import same_fault

# A user's own model may be far larger than a batch of the fuzzer's graphs.
_PATIENCE = 4
DOCUMENTED_DEFAULT = "a documented default that changes values"


class Refused(Exception):
    """Eager mode rejects the case with an ordinary error, which is the message."""


@dataclass(frozen=True)
class Check:
    verdict: Verdict
    variants: list[str]  # Those that were tried.
    stage: str | None = None  # The first that shows the fault.
    # If there is no fault, the verdicts of the variants that tested nothing, by their names.
    untested: dict[str, Verdict] = field(default_factory=dict)


def why_untested(verdict: Verdict, target: str) -> str:
    """For a verdict that is not `tested`."""
    if verdict.outcome is not Outcome.VALID:
        reason = f"{target} cannot run the model: {verdict.message}"
    elif verdict.unexamined:
        reason = f"a difference could not be examined, since eager reruns fail: {verdict.message}"
    elif verdict.fell_back:
        reason = f"{target} compiled nothing, and fell back to eager mode."
    elif verdict.dismissed:
        reason = f"the run failed, which is put down to: {verdict.dismissed}. {verdict.message}"
    else:
        reason = "the model gives no tensor or number that can be compared."
    return f"nothing was tested, as {reason}"


def check(
    executor: RemoteExecutor,
    case: Case,
    target: str,
    rules: Callable[[], Rules],
    quick: bool = False,
    only: Collection[str] = (),  # The variants to try, if not all.
) -> Check:
    """Raises Refused. The rules are slow to load, so they are asked for only on a wrong value."""
    description = executor.library.targets[target]
    verdict = executor.plain(case, description.time_limit)
    if verdict.fault:
        verdict = unless_excused(executor, case, verdict, rules, None)
        return Check(verdict, [], "eager" if verdict.fault else None)
    # In a vote, the backend that refuses the case may be outvoted by the others.
    if verdict.outcome is not Outcome.VALID and not description.panels:
        raise Refused(verdict.message)

    if quick:
        executor.warm_up(target)
    limit = description.time_limit * _PATIENCE
    verdicts, tried = [], []
    suitable = executor.variants(target, case, limit)
    if only and not (suitable := [each for each in suitable if each in only]):
        unsuited = f"the variant {' or '.join(only)} does not suit it"
        return Check(Verdict(Outcome.UNSUPPORTED, message=unsuited), [])
    for variant in suitable:
        if variant in description.tuning.only_quick and not (quick or only):
            continue
        tried.append(variant)
        [verdict] = executor.judge(target, description.pipeline(variant), [case], limit, quick)
        verdict = unless_excused(executor, case, verdict, rules, limit)
        verdict = unless_documented(executor, case, target, description.pipeline(variant), verdict)
        if verdict.outcome is Outcome.INVALID and description.panels:
            raise Refused(verdict.message)
        if verdict.blame and verdict.fault:
            return Check(verdict, tried, verdict.blame.who)
        if verdict.fault:
            for stage in description.stages[:-1]:
                [earlier] = executor.judge(target, Pipeline(stage, variant), [case], limit, quick)
                if same_fault(verdict, earlier):
                    return Check(verdict, tried, stage.name)
            return Check(verdict, tried, description.stages[-1].name)
        verdicts.append(verdict)
    untested = {name: each for name, each in zip(tried, verdicts, strict=True) if not each.tested}
    return Check(gravest(verdicts), tried, untested=untested)


def unless_excused(
    executor: RemoteExecutor,
    case: Case,
    verdict: Verdict,
    rules: Callable[[], Rules],
    audit_limit: float | None,
) -> Verdict:
    """Applies the excuses that the judge's worker cannot, as it died or has no rules."""
    if verdict.fault and verdict.kind is Kind.VALUE and isinstance(case, Graph):
        return apply_traits(verdict, case, rules(), executor.library.audited_traits)
    reasons = []
    if isinstance(case, Graph) and is_excused(verdict, case):
        reasons = [HUGE_ARGUMENT]
    elif verdict.kind in DEATHS and audit_limit:
        # Compiled code may trust an index that is itself undefined.
        reasons = executor.taints(case, audit_limit)
    return replace(verdict, outcome=Outcome.VALID, dismissed=reasons[0]) if reasons else verdict


def unless_documented(
    executor: RemoteExecutor, case: Case, target: str, pipeline: Pipeline | None, verdict: Verdict
) -> Verdict:
    """Dismisses wrong values that are right without one of the stage's `liberties`."""
    if pipeline and pipeline.stage.liberties and verdict.fault and verdict.kind is Kind.VALUE:
        limit = executor.library.targets[target].time_limit * _PATIENCE
        others = executor.judge_without(target, pipeline, case, pipeline.stage.liberties, limit)
        if any(each.tested and not each.fault for each in others):
            return excused(verdict, DOCUMENTED_DEFAULT)
    return verdict
