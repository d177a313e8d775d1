"""What the oracle and triage need from a library: its targets, and ways to run a model on them.

A *loaded case* is a model together with a maker of fresh inputs and a plan of calls. It comes from
a graph or from a Python model file, and only the executor that made it looks inside.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias

from neuri.graph import Graph
from neuri.graph.cut import Snapshot
from neuri.stages.observation import Phase, Place, Run

LoadedCase: TypeAlias = Any

# Given a case's position in its batch, a context to hold around each compile of that case.
Around: TypeAlias = Callable[[int], AbstractContextManager[object]]


class Voter(NamedTuple):
    """One of several ways to run a model that should agree. It gets a process of its own."""

    name: str
    environment: Mapping[str, str]  # What its process starts with.
    trusted: bool = False  # It is the reference, so a difference is the others' fault.
    version: str = ""  # Of the library that it runs on, for a report.


@dataclass(frozen=True, slots=True)
class Tuning:
    """How campaigns and triage spend their time on a target. None of it changes a verdict."""

    weight: float = 10  # Its share of a campaign's time, against the library's other targets.
    usual_seconds: float = 0.2  # To judge one graph, for a campaign that must not read the clock.
    batch_size: int = 16  # How many graphs a campaign judges at once.
    # False if the graphs of a batch share no cost. Judged one at a time, a death loses only one.
    batched: bool = True
    reduction_batch: int = 1  # How many candidates a reduction judges at once.
    # In a campaign's graphs. Each node adds to the cost, while faults seldom need more than a few.
    most_nodes: int = 10
    # The target declares many operators and dtypes unsupported. A campaign learns which from the
    # first variant, and avoids them in all variants.
    has_limits: bool = False
    # Variants that cost several times as much as the first. A campaign keeps them for small graphs.
    costly: frozenset[str] = frozenset()
    # Variants that suit few graphs. Where one does, it is drawn as often as the first variant.
    preferred: frozenset[str] = frozenset()
    # Variants that cost as much as dozens of graphs. With a limit of 600, the variant runs on the
    # first graph that draws it, and then on one in 600.
    rate_limits: Mapping[str, int] = field(default_factory=dict)
    # A stage that imitates a part of the compiler at little more than eager mode's cost. A campaign
    # tries many hazards on it, and compiles only those that go wrong there.
    prefilter: str = ""
    # Above 0 if quick settings replace a part of the compiler. A campaign then gives this share of
    # one-node graphs the user's settings, and fewer of larger ones. Triage gives them to all.
    thorough_share: float = 0.0


@dataclass(frozen=True, slots=True)
class Target:
    name: str
    # The steps of its pipeline, at which a run can be cut short. The last is the target itself.
    stages: tuple[str, ...]
    # The settings that it is tested with, the plainest first.
    variants: tuple[str, ...] = ("default",)
    time_limit: float = 120  # CPU seconds after which one batch counts as hung.
    tuning: Tuning = field(default_factory=Tuning)
    # Variants that are the plain eager run, in a process that started with these variables.
    environments: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # For variants that compare voters with each other, and not a run with the plain eager one:
    # the voters, the cheapest first. The library's executor is then a `VotingExecutor`.
    panels: Mapping[str, tuple[Voter, ...]] = field(default_factory=dict)

    @property
    def eager(self) -> bool:
        """Whether it is the reference too. All its variants are then tried on every case."""
        return self.stages[0] == "eager"

    @property
    def voters(self) -> frozenset[str]:
        return frozenset(voter.name for panel in self.panels.values() for voter in panel)


class Pipeline(NamedTuple):
    """One way to run a case: a target's stages as far as this one, in one of its variants."""

    stage: str
    variant: str


class Blame(NamedTuple):
    """Whose fault a vote found, and in which step."""

    voters: tuple[str, ...]  # The odd one out; or, without a majority, all that disagree.
    witnesses: tuple[str, ...]  # The others that ran the step.
    phase: Phase | None = None  # Like `api` and `node`, unknown for a death.
    api: str = ""
    node: int | None = None

    @property
    def who(self) -> str:
        return " or ".join(sorted(self.voters))


# One graph gets this share of the time limit of a whole batch.
ALONE = 0.25
# A script that shows a hang gives up after this long. Anything shorter is a slow compile.
HANG_SECONDS = 120
# The variant of an eager target that compares with `Executor.precise`.
PRECISION = "precision"


class Executor(Protocol):
    """A library's ways to run a case. Only fork servers and their workers hold one.

    Every run starts from a fresh model, fresh inputs and the same random state. What the library
    raises comes back as a `Failure`; errors of our own are raised.
    """

    def warm_up(self, target: Target) -> None:
        """Does the imports and one-off builds of a first compile. Starts no thread."""

    def notices(self, target: Target) -> list[str]:
        """What a campaign on the target does without, because this version lacks it."""

    def load(self, graph: Graph) -> LoadedCase: ...

    def read_model(self, path: Path, backward: bool) -> LoadedCase:
        """Runs a Python model file. Raises UserError if it is not one."""

    def graph_of(self, case: LoadedCase, arrays_folder: Path) -> Graph | str:
        """A model file's case as a graph, or why no graph can express it."""

    def variants(self, target: Target, case: LoadedCase) -> list[str]:
        """The variants that make a difference to this case."""

    def eager(self, case: LoadedCase) -> Run:
        """The reference run."""

    def run(
        self, jobs: Sequence[tuple[LoadedCase, Pipeline]], around: Around, quick: bool
    ) -> Sequence[Run]:
        """Runs each case through its pipeline. `quick` allows cheaper settings than a user has."""

    def audit(self, case: LoadedCase) -> Run:
        """The reference run, with `Value.undefined` and `Observation.control_taints` filled in."""

    def precise(self, case: LoadedCase) -> Run:
        """The reference run in the highest precision, with the same strides."""

    def noisy(self, case: LoadedCase) -> Iterator[Run]:
        """Reference runs without end, each with other rounding-sized noise on inexact results."""

    def intermediates(self, graph: Graph) -> list[Snapshot | None]:
        """Each tensor as it was when made; None for one that no source can stand in for.

        The list ends early if a node is refused.
        """


class VotingExecutor(Executor, Protocol):
    def traced(self, graph: Graph, voter: str, quick: bool) -> LoadedCase:
        """A case that runs as this voter, and whose observations have `steps`."""


class Claim(NamedTuple):
    """What a reproducer must show."""

    title: str
    pipeline: Pipeline | None  # None if the plain eager run dies or fails an assertion.
    kind: str  # A `neuri.oracle.verdict.Kind`.
    place: Place | None = None  # The tensor that is wrong, or any of the call that raises.
    other: Place | None = None  # What `place` should, or should not, share storage with.
    baseline: bool = False  # The model runs in float64 too, and the script should show that.
    blame: Blame | None = None
