"""Keeps a campaign in step with its suppression file."""

from collections.abc import Callable

from neuri.fuzz.recheck import apply_suppressions
from neuri.store import Store
from neuri.triage import Suppressions


def follow_suppressions(store: Store, suppressions: Suppressions) -> None:
    """Restates the findings. A fault that was never filed, as it was suppressed, awaits triage."""
    apply_suppressions(store, suppressions)
    for id, title in store.suspects.withheld():
        if not suppressions.cover(id, title):
            store.suspects.release(id, title)


def warn_of_unmatched(
    store: Store, suppressions: Suppressions, warn: Callable[[str], None]
) -> None:
    findings = [(each.id, each.title) for each in store.findings.all()]
    for number, line in suppressions.unmatched(findings + store.suspects.withheld()):
        warn(f"{suppressions.path}:{number}: {line!r} matched no finding of this campaign")
