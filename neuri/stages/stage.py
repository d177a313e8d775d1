"""A stage: one step of a compiler's pipeline, at which a run can be cut short.

A stage owns how a case runs through it, and the script that does the same. Its object is pickled,
and its module is imported before the library has limited its threads. So that module imports
neither the library nor NumPy at its top, but inside the methods that need them.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias

from neuri.graph.program import Program
from neuri.stages.errors import ErrorTable
from neuri.stages.observation import Phase, Place, Run
from neuri.stages.relation import Relation

# A model with its inputs and its plan of calls, from a graph or from a Python model file. Only the
# library's executor and stages look inside.
LoadedCase: TypeAlias = Any

# Parts of a compiler that can be switched off, such as `the lowering of argmax`, in groups. If
# parts of several groups mend a fault, those of the first are taken for its cause.
Parts: TypeAlias = list[list[str]]

# The variant of an eager target that compares with `Executor.precise`.
PRECISION = "precision"
# A script that shows a hang gives up after this long. Anything shorter is a slow compile.
HANG_SECONDS = 120


class Job(NamedTuple):
    """One case for a stage to run."""

    case: LoadedCase
    variant: str
    quick: bool = True  # The stage may use cheaper settings than a user has.
    # Gives a context to hold around each compile. What is reached inside is the case's coverage.
    watching: Callable[[], AbstractContextManager[object]] = nullcontext
    # The case is a pack of graphs. If any part of it is not compiled, its run must say `fell_back`.
    is_pack: bool = False


class Switch(NamedTuple):
    """A setting with which a user can do without a part of a compiler."""

    part: str  # What `Stage.without` takes to do the same.
    statement: str  # What the user writes.
    place: str = ""  # What it switches off, if that is none of the stage's `Parts`.


def narrowed(variant: str, settings: Sequence[str]) -> str:
    """The variant with only these of its `Stage.settings`."""
    return f"{whole_variant(variant)}:{','.join(settings)}"


def whole_variant(variant: str) -> str:
    return variant.partition(":")[0]


class Voter(NamedTuple):
    """One of several ways to run a model that should agree. It gets a process of its own."""

    name: str
    environment: Mapping[str, str]  # What its process starts with.
    trusted: bool = False  # It is the reference, so a difference is the others' fault.
    version: str = ""  # Of the library that it runs on, for a report.


class Stage(Protocol):
    """Derive from the library's own base class, such as `TorchStage`, which has more defaults."""

    name: str  # Findings store it, and their ids depend on it.
    errors: ErrorTable  # What its exceptions mean.
    deprecated: bool = False  # Its makers have deprecated it, so its findings rank low.
    uses_gpu: bool = True  # If False, it runs on the CPU even with `--device cuda`.
    # Variants whose `run` is in a process that starts with these variables.
    environments: Mapping[str, Mapping[str, str]] = {}
    # Variants that compare voters with each other, and not a run with the plain eager one. Each
    # has its voters, the cheapest first. They run by `Executor.traced`, and not by `run`.
    panels: Mapping[str, tuple[Voter, ...]] = {}
    # Variants whose reference may be another than the plain eager run. `run` gives the other side.
    relations: Mapping[str, Relation] = {}

    # Slow imports that its scripts share, and that change nothing about how they run.
    script_imports: tuple[str, ...] = ()
    # The library's modules that translate single operators. Triage looks there for shared helpers.
    translators: tuple[str, ...] = ()
    # Its documented defaults that change values, as `without` names them. They make no fault.
    liberties: tuple[str, ...] = ()
    # Where a fault lies once all of its `Parts` are ruled out, if they cover all the rest.
    remainder: str = ""

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: Any) -> bool:
        """A copy from another process equals the original."""
        return type(other) is type(self) and other.name == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def described(self) -> str:
        """How a report names it to the library's maintainers."""
        return self.name

    def missing(self) -> str | None:
        """The command that installs what the stage lacks, if it lacks anything."""
        return None

    def packages(self) -> Sequence[str]:
        """Those that it runs beside the library. A fault may be theirs, so reports list them."""
        return ()

    def native_files(self) -> list[Path]:
        """Shared objects that it adds to the library's, for coverage."""
        return []

    def python_folders(self) -> list[Path]:
        """Packages that it adds to the library's, for coverage."""
        return []

    def notices(self) -> list[str]:
        """What a campaign does without, because this version of the library lacks it."""
        return []

    def warm_up(self, executor: Any) -> Sequence[Run]:
        """Does a first run's imports and one-off builds in the fork server, so starts no thread.

        Returns its runs of simple models, if any. If one has failed, the target cannot be tested.
        """
        return []

    def watch_combinations(self) -> Callable[[], Iterator[str]] | None:
        """Starts noting what arcs cannot show of a compile, such as an operator's dtypes.

        Returns a function that takes what has been noted since its last call.
        """
        return None

    def suitable(self, case: LoadedCase, variants: Sequence[str]) -> list[str]:
        """Those of its target's variants that can run the case, and make a difference to it."""
        return list(variants)

    def run(self, executor: Any, job: Job) -> Run:
        """Runs the case through all stages up to this one. `executor` is the library's.

        What the library raises comes back as a `Failure`. Errors of our own are raised.
        """

    def run_batch(self, executor: Any, jobs: Sequence[Job]) -> Sequence[Run]:
        """Override it if cases can share some of their cost."""
        return [self.run(executor, job) for job in jobs]

    def without(self, part: str | None) -> AbstractContextManager[Parts]:
        """A context in which `run` goes without one part of the compiler, or with all of them.

        By its end, its value lists the parts that the run used. Triage takes two wrong results
        for one fault if the same part mends both. A compiler need not have such switches.
        """
        return nullcontext([])

    def switches(self, mending: Collection[str]) -> list[Switch]:
        """Those worth trying on a fault that is gone without any one of these parts."""
        return []

    def settings(self, variant: str) -> list[str]:
        """What the variant turns on, if `run` and the script can take a `narrowed` one."""
        return []

    def reproducer(self, program: Program, claim: "Claim", device: str | None) -> str:
        """A script that does what `run` does, and exits non-zero while the claim holds.

        It needs nothing of neuri. `device` is the library's name for the GPU, if one is tested.
        """


class Pipeline(NamedTuple):
    """One way to run a case: a target's stages as far as this one, in one of its variants."""

    stage: Stage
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


class Claim(NamedTuple):
    """What a reproducer must show."""

    title: str
    pipeline: Pipeline | None  # None if the plain eager run dies or fails an assertion.
    kind: str  # A `neuri.oracle.verdict.Kind`.
    place: Place | None = None  # The tensor that is wrong, or any of the call that raises.
    other: Place | None = None  # What `place` should, or should not, share storage with.
    baseline: bool = False  # The model runs in float64 too, and the script should show that.
    blame: Blame | None = None
    # It may be as a person would write it, and leave out what the fault is unlikely to need. Such a
    # script lists values, so writing it imports the library. The rest is only for that script.
    short: bool = False
    writes: bool = True  # The eager run may change an input or a weight.
    draws: bool = True  # It may draw random numbers.
    outline: str = ""  # Of the Python value that `place` is in, as the eager run has it.
    returns_a_tensor: bool = False  # The graph's code returns just one.
    drawn: tuple[int, ...] = ()  # The sources whose values are those of `Executor.seeded`.

    @property
    def variant(self) -> str:
        return self.pipeline.variant if self.pipeline else ""

    @property
    def compares(self) -> bool:
        """Whether the script must compare two results. If not, running the model shows it."""
        return self.kind.startswith("wrong") or self.kind == "aliasing"


class Script(NamedTuple):
    """Some of a reproducer, besides the model and its inputs."""

    main: Sequence[str]  # Statements of its main block.
    imports: Sequence[str] = ()  # Lines that go before the library's import.
    helpers: Sequence[str] = ()  # Modules whose functions it carries as text, if it calls them.
    definitions: Sequence[str] = ()  # Functions and classes that go before the main block.
