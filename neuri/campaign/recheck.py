"""Keeps the state of earlier findings true: open, fixed or suppressed."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from neuri._core import Rules
from neuri.graph import read_graph
from neuri.oracles import Kind
from neuri.outcome import Outcome
from neuri.store import FindingRecord, State, Store
from neuri.triage import Suppressions, report
from neuri.triage.check import Refused, check
from neuri.triage.lab import Lab
from neuri.worker import Death

# Corrupted memory does not end every run.
_CRASH_RUNS = 3


def restate(finding: FindingRecord, suppressions: Suppressions) -> FindingRecord:
    """The finding, given that it still shows."""
    state = State.SUPPRESSED if suppressions.cover(finding.id, finding.title) else State.OPEN
    return replace(finding, state=state, fixed_in=None)


def apply_suppressions(store: Store, suppressions: Suppressions) -> None:
    stale = store.findings.stale()
    for finding in store.findings.all():
        if finding.state is not State.FIXED and finding != (now := restate(finding, suppressions)):
            store.findings.add(now, finding in stale)


def is_fixed(lab: Lab, finding: FindingRecord, rules: Callable[[], Rules]) -> bool:
    runs = _CRASH_RUNS if finding.kind == Kind.CRASH else 1
    return all(_passes(lab, finding, rules) for _ in range(runs))


def _passes(lab: Lab, finding: FindingRecord, rules: Callable[[], Rules]) -> bool:
    script = Path(finding.reproducer)
    if not script.is_file():
        return False
    ending = lab.run_script(script, lab.testbed.targets[finding.target].time_limit)
    if isinstance(ending, Death) or ending[0] < 0:
        return False
    if ending[0] == 0:
        return True
    # The usual fix for a crash is an ordinary error, which ends the script too.
    try:
        verdict = check(lab, read_graph(script.with_name(report.GRAPH)), finding.target, rules)
    except Refused:
        return True
    return verdict.verdict.outcome is Outcome.UNSUPPORTED
