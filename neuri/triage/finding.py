"""What goes into triage, and what comes out."""

from dataclasses import dataclass, field
from pathlib import Path

from neuri.graph import Graph
from neuri.oracle import Kind, Verdict
from neuri.oracle.verdict import WRONG_RESULTS
from neuri.stages.observation import Role
from neuri.stages.stage import Pipeline, whole_variant
from neuri.triage.as_if import AsIf


def symptom_of(verdict: Verdict) -> str:
    in_gradient = verdict.place is not None and verdict.place.role is Role.GRADIENT
    return "wrong-gradient" if verdict.kind in WRONG_RESULTS and in_gradient else str(verdict.kind)


@dataclass(frozen=True)
class Suspect:
    graph: Graph
    target: str
    verdict: Verdict
    lineage: str = ""
    stage: str = ""  # The stage that it stopped at, unless that was the target's last.
    overrides: tuple[str, ...] = ()  # What `--set` was when it failed.
    patch: str = ""  # The digest of the patch whose changed lines it passes through.


@dataclass(frozen=True)
class Fault:
    """A graph, and how it was last seen to fail."""

    graph: Graph
    target: str
    pipeline: Pipeline | None  # None if the plain eager run is what fails.
    verdict: Verdict
    as_if: AsIf | None = None  # The argument that the target seems to overlook.
    minimal: bool = False  # Reduction has tried every simpler graph.
    parts: frozenset[str] = frozenset()  # Of the compiler. Switching any one off mends it.

    @property
    def variant(self) -> str:
        return whole_variant(self.pipeline.variant) if self.pipeline else ""

    @property
    def stage(self) -> str:
        """Where it goes wrong: a stage of the target, or the voter that is to blame."""
        if self.verdict.blame:
            return self.verdict.blame.who
        return self.pipeline.stage.name if self.pipeline else "eager"

    @property
    def kind(self) -> Kind:
        assert self.verdict.kind is not None
        return self.verdict.kind


@dataclass(frozen=True)
class Finding:
    id: str  # A hash of the signature, so the same in every campaign.
    title: str
    target: str
    kind: str
    signature: str  # Equal for faults that are taken to have one cause.
    valid: bool  # Whether the graph is one that the library should accept.
    reproducer: Path  # `repro.py`. Beside it are `report.md` and `reduced.graph`.
    stage: str  # The first stage that goes wrong.
    variant: str
    node: str  # The API of the first node that goes wrong.
    nodes: int
    lineage: str
    related: tuple[str, ...] = ()  # The ids of earlier findings that may have the same cause.


@dataclass(frozen=True)
class Duplicate:
    id: str


@dataclass(frozen=True)
class Dismissed:
    reason: str  # One of a few fixed phrases.
    # If it is suppressed, the finding that it would have been. That has no folder.
    withheld: Finding | None = field(default=None, compare=False)
