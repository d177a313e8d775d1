"""Tells the faults of an added backend from those of the library's stages that it builds on."""

from dataclasses import replace

from neuri.oracle.verdict import DEATHS, WRONG_RESULTS
from neuri.stages.target import ALONE
from neuri.triage.executor import RemoteExecutor
from neuri.triage.finding import Suspect
from neuri.triage.identity import crash_signature


def inherited(executor: RemoteExecutor, suspect: Suspect) -> Suspect | None:
    """The suspect as one of the target that its own builds on, if that fails in the very same way.

    The executor must never have loaded the backend, whose import may change the library.
    """
    targets, theirs = executor.library.targets, suspect.verdict
    base = targets.get(targets[suspect.target].builds_on)
    if base is None or theirs.kind in DEATHS or theirs.variant not in base.variants:
        return None
    executor.warm_up(base.name)
    pipeline, limit = base.pipeline(theirs.variant), base.time_limit * ALONE
    [verdict] = executor.judge(base.name, pipeline, [suspect.graph], limit)
    if theirs.kind in WRONG_RESULTS:  # The message has the place, and the wrong value.
        is_same = verdict.message == theirs.message
    else:
        is_same = crash_signature(verdict) == crash_signature(theirs)
    if verdict.fault and is_same:
        return replace(suspect, target=base.name, verdict=verdict)
    return None
