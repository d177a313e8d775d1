"""What a campaign folder holds. These names are stored, and some are printed as JSON."""

from dataclasses import dataclass, field
from enum import StrEnum
from operator import add
from typing import Any, NamedTuple, Self

from neuri.graph import Graph, lineage


class Entry(NamedTuple):
    """A graph of one target's corpus."""

    target: str
    graph: Graph
    lineage: str
    cost: float  # CPU seconds for one eager run.

    @property
    def origin(self) -> str:
        """The mutator, or other source, that made it."""
        return lineage.origin(self.lineage)


@dataclass(frozen=True)
class SuspectRecord:
    signature: str
    target: str
    graph: Graph
    verdict: dict[str, str]
    lineage: str = ""


class Dismissal(NamedTuple):
    """A graph that showed a difference, and the reason why that is not reported."""

    reason: str
    target: str
    graph: Graph
    variant: str = ""
    kind: str | None = None
    message: str = ""


@dataclass(frozen=True)
class DismissalRecord:
    """A stored sample of a `Dismissal`."""

    reason: str
    target: str
    graph: str  # The file.
    variant: str
    kind: str | None
    message: str


class State(StrEnum):
    OPEN = "open"
    FIXED = "fixed"  # Its reproducer passes on a later build of the library.
    SUPPRESSED = "suppressed"  # The user has listed it since it was found.


@dataclass(frozen=True)
class FindingRecord:
    id: str
    title: str
    target: str
    kind: str
    valid: bool
    reproducer: str
    hits: int = 1
    state: State = State.OPEN
    fixed_in: str | None = None  # The library's version.
    lineage: str = ""  # Of the graph in which it was first seen.


@dataclass
class Tally:
    """Counts of distinct graphs. The first five are the outcomes, and add up to the runs."""

    valid: int = 0
    invalid: int = 0
    unsupported: int = 0
    faults: int = 0
    bugs: int = 0
    checked: int = 0  # Rules accepted them before they ran.
    checked_valid: int = 0
    kept: int = 0  # They reached new sites.
    fell_back: int = 0  # The compiler ran them eagerly; these are among the unsupported.
    nodes: int = 0
    trained: int = 0  # Valid, with a `train` step.
    unexamined: int = 0  # They differ, and could not be examined; these are among the unsupported.
    stopped_early: int = (
        0  # Tested only as far as an earlier stage; among the valid and the faults.
    )
    # The last stage compiled them, and their results were compared. Those with code have no nodes.
    compiled: int = 0
    compiled_nodes: int = 0
    compiled_code: int = 0

    @property
    def runs(self) -> int:
        return self.valid + self.invalid + self.unsupported + self.faults + self.bugs

    @property
    def tested(self) -> int:
        """The graphs that the target's last stage ran to a verdict."""
        return self.valid + self.faults - self.stopped_early

    @property
    def mean_nodes(self) -> float:
        """Of the compiled graphs that have nodes."""
        return self.compiled_nodes / max(self.compiled - self.compiled_code, 1)

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(add, vars(self).values(), vars(other).values()))


@dataclass
class TargetStatus:
    share: float = 0.0  # Of the time, in the latest run.
    cpu_seconds: float = 0.0
    corpus: int = 0
    culled: int = 0  # Graphs dropped from the corpus, because others reach all their sites.
    origins: dict[str, Tally] = field(default_factory=dict)
    diversity: dict[str, dict[str, int]] = field(default_factory=dict)  # By measure.

    @property
    def tally(self) -> Tally:
        return sum(self.origins.values(), Tally())


@dataclass
class Status:
    """A campaign's progress, as of the last commit."""

    libraries: dict[str, str] = field(default_factory=dict)
    strategy: str = ""
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    triage_cpu_seconds: float = 0.0
    sites: int = 0
    compared_sites: int = 0  # Of those, reached by a run whose values were compared.
    uncompared: int = 0  # Kept graphs that wait to be compared.
    arcs: int = 0
    kernels: int = 0  # Launched on a GPU.
    combinations: int = 0  # Such as an operator with a dtype, as a compiler met them.
    coverage: dict[str, dict[str, int]] = field(default_factory=dict)  # The counts, by library.
    findings: int = 0  # The open ones.
    fixed: int = 0
    suppressed: int = 0
    pending: int = 0  # Suspects that await triage.
    # Of those, the faults of eager mode, if the latest run named only compilers and so left them.
    deferred: int = 0
    own_errors: int = 0  # The distinct ones in `bugs/`. `Tally.bugs` has only those of a run.
    # The targets named for the latest run that tested no graph in it. If none was named, all of
    # them, unless any tested a graph.
    untested: list[str] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)  # The first lines of rules that failed.
    dismissed: dict[str, int] = field(default_factory=dict)
    diversity: dict[str, dict[str, dict[str, int]]] = field(default_factory=dict)  # By library.
    targets: dict[str, TargetStatus] = field(default_factory=dict)
    change: dict[str, Any] = field(default_factory=dict)  # If the latest run had `--diff`.

    @property
    def tally(self) -> Tally:
        return sum((target.tally for target in self.targets.values()), Tally())

    @property
    def corpus(self) -> int:
        return sum(target.corpus for target in self.targets.values())

    @property
    def compared_share(self) -> float:
        return self.compared_sites / self.sites if self.sites else 0.0

    @property
    def inconclusive(self) -> bool:
        """Whether no finding is open, and yet the campaign has not shown that there is none."""
        return not self.findings and bool(self.pending > self.deferred or self.untested)

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`."""
        targets = {
            name: TargetStatus(
                **{**target, "origins": {k: Tally(**v) for k, v in target["origins"].items()}}
            )
            for name, target in stored["targets"].items()
        }
        return cls(**{**stored, "targets": targets})


class Moment(NamedTuple):
    """A point of a campaign's history."""

    seconds: float
    cpu_seconds: float
    runs: int
    sites: int
    arcs: int
    findings: int

    @classmethod
    def of(cls, status: Status) -> Self:
        counts = status.tally.runs, status.sites, status.arcs, status.findings
        return cls(status.seconds, status.cpu_seconds, *counts)
