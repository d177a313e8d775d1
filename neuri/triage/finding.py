"""What goes into triage, and what comes out."""

from dataclasses import dataclass
from pathlib import Path

from neuri.graph import Graph
from neuri.oracles import Kind, Verdict
from neuri.targets.testbed import Mode


@dataclass(frozen=True)
class Suspect:
    graph: Graph
    target: str
    verdict: Verdict
    lineage: str = ""


@dataclass(frozen=True)
class Fault:
    """A graph, and how it was last seen to fail."""

    graph: Graph
    target: str
    mode: Mode | None  # None if the plain eager run is what fails.
    verdict: Verdict

    @property
    def stage(self) -> str:
        """Where it goes wrong: a stage of the target, or the voter that is to blame."""
        if self.verdict.blame:
            return self.verdict.blame.who
        return self.mode.stage if self.mode else "eager"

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
    stage: str  # The first that goes wrong.
    variant: str
    node: str  # The API of the first node that goes wrong.
    nodes: int
    lineage: str


@dataclass(frozen=True)
class Duplicate:
    id: str


@dataclass(frozen=True)
class Dismissed:
    reason: str  # One of a few fixed phrases.
