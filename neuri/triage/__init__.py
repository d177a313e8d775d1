"""Turns a suspect into a finding that can be filed, or into a reason to drop it.

    with Investigator(library, findings_folder, cache_folder, rules, array_folders,
                      Suppressions.read(path)) as investigator:
        investigator.investigate(Suspect(graph, target, verdict))  # Finding, Duplicate or Dismissed

The verdict is a FAULT from `Judge.judge`; or `eager_verdict(event)` for a `Death` or a FAULT
`Result` of the eager loop; or `death_verdict(death)` if the judge of a graph died.

`investigate` blocks, and is for one thread. Any thread may call `cpu_seconds()`, and `stop()`,
after which `investigate` raises `Stopped`. The fork server starts on first need, and the process
that holds the investigator imports no framework.

`investigator.known` is an immutable, picklable `Known`, replaced whenever it grows, and read back
from the findings folder on a restart. It answers without running anything:

    known.duplicate(suspect)      # The id of a finding with the same error site, or None.
    known.likely(suspect)         # A finding whose trigger a wrong result has, or None.
    known.avoids(graph, target)   # Whether the search should skip the graph.
"""

from neuri.oracle.deaths import death_verdict, eager_verdict
from neuri.triage.executor import Stopped
from neuri.triage.finding import Dismissed, Duplicate, Finding, Suspect
from neuri.triage.investigator import Investigator
from neuri.triage.known import Known
from neuri.triage.suppressions import Suppressions

__all__ = [
    "Dismissed",
    "Duplicate",
    "Finding",
    "Investigator",
    "Known",
    "Stopped",
    "Suppressions",
    "Suspect",
    "death_verdict",
    "eager_verdict",
]
