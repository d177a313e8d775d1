"""Keeps the state of earlier findings true: open, fixed or suppressed."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from neuri._core import Rules
from neuri.errors import UserError
from neuri.graph import read_graph
from neuri.oracle import Kind
from neuri.oracle.verdict import DEATHS
from neuri.process import Death
from neuri.store import FindingRecord, State, Store
from neuri.triage import Suppressions, report
from neuri.triage.check import Refused, check, why_untested
from neuri.triage.executor import RemoteExecutor
from neuri.triage.other_build import CRASH_RUNS


def restate(finding: FindingRecord, suppressions: Suppressions) -> FindingRecord:
    """The finding with its right state, given that its fault still shows."""
    state = State.SUPPRESSED if suppressions.cover(finding.id, finding.title) else State.OPEN
    return replace(finding, state=state, fixed_in=None)


def follow_suppressions(store: Store, suppressions: Suppressions) -> None:
    """Restates the findings. A fault that was never filed, as it was suppressed, awaits triage."""
    stale = store.findings.stale()
    for finding in store.findings.all():
        if finding.state is not State.FIXED and finding != (now := restate(finding, suppressions)):
            store.findings.add(now, finding in stale)
    for id, title in store.suspects.withheld():
        if not suppressions.cover(id, title):
            store.suspects.release(id, title)


def warn_of_unmatched(
    store: Store, suppressions: Suppressions, warn: Callable[[str], None]
) -> None:
    findings = [(each.id, each.title) for each in store.findings.all()]
    for number, line in suppressions.unmatched(findings + store.suspects.withheld()):
        warn(f"{suppressions.path}:{number}: {line!r} matched no finding of this campaign")


def is_fixed(executor: RemoteExecutor, finding: FindingRecord, rules: Callable[[], Rules]) -> bool:
    """Whether the target now runs the finding's graph rightly, and its script passes too.

    Raises UserError if this build shows neither that nor a fault.
    """
    runs = CRASH_RUNS if finding.kind == Kind.CRASH else 1
    try:
        return all(_passes(executor, finding, rules) for _ in range(runs))
    except UserError as error:
        raise UserError(f"cannot tell whether {finding.id} is fixed: {error}") from error


def _passes(executor: RemoteExecutor, finding: FindingRecord, rules: Callable[[], Rules]) -> bool:
    script, target = Path(finding.reproducer), executor.library.targets[finding.target]
    if not script.is_file():
        raise UserError(f"{script} is missing")
    ending = executor.run_script(script, target.time_limit)
    if isinstance(ending, Death) or ending[0] < 0:
        return False
    # For these, the plain eager run is the test, and there is nothing to compare.
    is_plain = target.eager and finding.kind in (*DEATHS, Kind.ASSERTION)
    try:
        result = check(executor, read_graph(script.with_name(report.GRAPH)), finding.target, rules)
    except Refused as error:
        if is_plain:  # The usual fix for a crash is an ordinary error, which ends the script too.
            return True
        raise UserError(f"eager mode now refuses its graph: {error}") from error
    if not (result.verdict.tested or is_plain):
        raise UserError(why_untested(result.verdict, finding.target))
    for variant, verdict in result.untested.items():
        if verdict.fell_back:  # The fault may be in this variant, whose script would pass as well.
            raise UserError(why_untested(verdict, f"{finding.target} ({variant})"))
    return not result.verdict.fault and ending[0] == 0
