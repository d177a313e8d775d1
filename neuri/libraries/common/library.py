"""What the engine needs from a library."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from neuri._core import Rules
from neuri.errors import UserError
from neuri.gpu import Gpus
from neuri.graph import Graph
from neuri.graph.outcome import Result
from neuri.graph.program import Idioms, LayerSpace, Node, Program, Source, TensorType
from neuri.libraries.common.tracing import Catalogue
from neuri.stages.target import Claim, Executor, Target


class Backend(Protocol):
    """A library, imported. Only fork servers and their workers hold one."""

    def preload(self) -> None:
        """Imports what operators import on first use, so that not every fork has to."""

    def is_documented(self, api: str) -> bool:
        """The others leave checks to their callers, so that a call ran does not make it valid."""

    def tensor(self, source: Source) -> Any:
        """A fresh tensor with the source's values, strides and gradient flag."""

    def call(self, node: Node, values: Sequence[Any]) -> list[Any]:
        """Runs one node, with `values[i]` for `Ref(i)`, and lists the tensors that it returns.

        The library's exceptions pass through.
        """

    def describe(self, tensor: Any) -> TensorType | None:
        """None for a tensor whose type a graph cannot state."""

    def classify(self, error: BaseException) -> Result:
        """Whether an exception of the library is a refusal, a declared limit or a fault."""

    def run(self, graph: Graph) -> Result:
        """Runs the graph's plan eagerly. Errors of our own are raised, never returned."""

    def observed_types(self) -> list[list[TensorType | None]]:
        """What each node returned in the last valid `run`."""

    def import_model(self, path: Path, folder: Path) -> tuple[Graph, list[str]]:
        """Runs a Python model file, and gives a graph that computes the same, with any caveats.

        Arrays go into `folder`. Raises UserError if the model fails or no graph can express it.
        """


class Draft(NamedTuple):
    graph: Graph
    fires: bool | None  # Whether it makes its pattern fire, where that can be seen.


class PatternTable(Protocol):
    """What a compiler rewrites."""

    target: str

    def names(self) -> list[str]: ...

    def draft(self, number: int) -> Draft | None:
        """A graph for the pattern with this place among the names, if one can be found."""


class Library(Protocol):
    """What is known of a library without importing it. Derive from it for the defaults."""

    name: str
    targets: Mapping[str, Target]  # The eager target comes first.
    install_command: str
    idioms: Idioms
    model_imports: tuple[str, ...] = ()  # A Python model that imports one of these is for it.
    saved_formats: str = ""  # What `is_saved_model` accepts, as in "a SavedModel folder".
    has_toolchain: bool = False  # A target builds its kernels with the machine's C++ compiler.
    gpus: Gpus | None = None  # Those that it has been set up for.
    # The CPU time of one eager call on small tensors, roughly. Where that is a millisecond or more,
    # it is spent in Python, and the fast loop records the arcs of `python_folders` too.
    call_seconds: float = 5e-5
    # The traits that `Executor.audit` follows element by element. For the others, a wrong result
    # is excused if the graph has such an operator anywhere.
    audited_traits: frozenset[str] = frozenset()

    @property
    def eager(self) -> str:
        """The name of its eager target."""
        return next(iter(self.targets))

    @property
    def missing_targets(self) -> Mapping[str, str]:
        """Those left out of `targets` for want of a package, each with its install command."""
        return {}

    def set_up_for(self, targets: Sequence[str], device: str) -> "Library":
        """The library as a run of these targets (if none, its default ones) on the device uses it.

        Raises UserError if there can be no such run.
        """
        if device != "cpu":
            raise UserError(f"{self.name} cannot be tested on {device}")
        return self

    def layer_space(self) -> LayerSpace | None:
        """What COMET's measures count as possible. None leaves that to the rules."""
        return None

    def custom_apis(self) -> frozenset[str]:
        """The operators of watched files, to which a campaign gives half of its proposals."""
        return frozenset()

    def pattern_table(self, rules: Rules) -> PatternTable | None:
        """Imports the library, as `load` does."""
        return None

    def catalogue(self) -> Catalogue:
        """What `neuri infer` needs to learn the library's rules."""
        raise UserError(f"{self.name} does not support rule inference")

    def is_saved_model(self, path: Path) -> bool:
        """Whether the file or folder is a model in one of the library's own formats."""
        return False

    def version(self) -> str | None:
        """None if it is not installed."""

    def native_files(self) -> list[Path]:
        """The shared objects whose coverage guides a campaign."""

    def allows(self, api: str) -> bool:
        """Whether the API is on the allow-list."""

    def python_folders(self) -> list[Path]:
        """The packages of its compilers, whose Python arcs guide a campaign."""

    def refusal(self, graph: Graph) -> str | None:
        """Why the graph may not run: an API, constant or recipe that is not allow-listed."""

    def is_private(self, api: str) -> bool:
        """Whether it trusts its callers, so that failing on other arguments is no fault of its."""
        return False

    def can_compare(self, graph: Graph) -> bool:
        """Whether the oracle can tell rounding from wrong in it. Other graphs only run eagerly."""
        return True

    def script(self, graph: Graph) -> str:
        """A script that needs only the library, and does what `Backend.run` does."""

    def prove_toolchain(self, cache: Path) -> str:
        """If it `has_toolchain`, builds and runs a trivial kernel. Raises UserError on failure."""
        raise TypeError(f"{self.name} has no toolchain")

    def executor(self, cache: Path) -> Executor:
        """Imports the library. All that it caches goes under `cache`, and stays bounded."""

    def environment(self, cache: Path) -> dict[str, str]:
        """Variables that make a reproducer use `cache`, and change nothing else."""
        return {}

    def operator(self, api: str) -> str:
        """One name for the function, method, in-place and layer spellings of an operator."""

    def family(self, api: str) -> str | None:
        """For an API that is in most graphs and seldom a cause, its group, such as `write`.

        The group `plumbing` is for those that only reshape, copy or make constants.
        """
        return None

    def shared_cause(self, program: Program, kind: str, message: str) -> str | None:
        """For a reduced fault of this `Kind`, a known mistake that shows through many operators."""
        return None

    def stand_ins(self, node: Node) -> Iterable[Node]:
        """Commoner operators and plainer spellings to try in the node's place, boldest first."""
        return ()

    def reproducer(self, graph: Graph, claim: Claim) -> str:
        """A script that needs only the library, and exits non-zero while the claim holds."""

    def load(self) -> Backend:
        """Imports the library, set to one thread, without starting a thread pool."""


def no_native_files(library: Library) -> str:
    """Why there is no native coverage of a library whose `native_files` is empty."""
    return (
        f"the shared objects of {library.name} are neither beside its Python files nor in "
        "site-packages. Name them with --watch."
    )
