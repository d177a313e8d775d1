"""The C++ core: graphs, rules, and what makes one graph from another."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, Protocol

from neuri.graph.program import (
    DType,
    Idioms,
    LayerSpace,
    Name,
    Program,
    Sketched,
    Source,
    TensorType,
)

DTYPES: tuple[str, ...]
MUTATORS: tuple[str, ...]

class Graph:
    """An immutable, validated graph. Equal graphs have equal text. Pickles as its text."""

    def __init__(self, program: Program) -> None:
        """Raises FormatError if the program is not a valid graph."""
    @staticmethod
    def parse(text: str | bytes, origin: str = "<graph>") -> Graph:
        """Raises FormatError, which names `origin` and the line."""
    def text(self) -> str: ...
    def program(self) -> Program: ...
    def with_types(self, outputs: Sequence[Sequence[TensorType | None]]) -> Graph:
        """The graph with each node's outputs as observed; their number may change."""
    def __len__(self) -> int:
        """The number of nodes."""
    @property
    def library(self) -> str: ...
    @property
    def digest(self) -> int:
        """64 bits, the same in every process. Names, comments and output types do not count."""
    @property
    def apis(self) -> list[str]: ...
    @property
    def has_code(self) -> bool:
        """Whether Python defines its model. It then has no nodes, and the mutators decline it."""
    @property
    def trains(self) -> bool:
        """Whether the plan has a `train` step."""
    @property
    def runs_once(self) -> bool:
        """Whether it has no mode, code or shared source, and its plan is just `forward()`."""
    @property
    def bucket(self) -> int:
        """The same for graphs that end in one API, and have the same layouts and modes."""
    @property
    def elements(self) -> int:
        """The elements of all tensors whose type is known."""

class _Execution(Protocol):
    def layer(self, index: int, kind: Any, layer: Any, args: Any, kwargs: Any) -> Any:
        """What to call. `layer` is (args, kwargs, state, whether the first two hold a tensor)."""
    def outputs(self, index: int, result: Any, declared: int) -> tuple[list[Any], list[Any]]:
        """The declared number of outputs, and the types of all, unless it is one usual tensor."""

class Interpreter:
    """Runs graphs through a library's callables, without making a `Program`."""

    def __init__(
        self,
        resolve: Callable[[str], Any],
        constant: Callable[[DType | Name], Any],
        copier: Callable[[Source, int], Callable[[int, tuple[int, ...]], Any] | None],
        tensor: type,
        most_elements: int,
        /,
    ) -> None:
        """What the three callables return is kept.

        `copier(source, most)` may give a function of an element count and a shape, which makes any
        plain source with that dtype and recipe. A usual tensor is of exactly the class `tensor`,
        and has a `dtype`, and a `shape` of at most `most_elements`.
        """
    def sources(self, graph: Graph, make: Callable[[int, Source], Any], /) -> list[Any]:
        """Fresh tensors. `make` is asked for each that has no copier."""
    def call_nodes(
        self,
        graph: Graph,
        values: list[Any],
        observed: list[Any],
        invoke: Callable[[Any, Any, Any], Any],
        execution: _Execution,
        /,
    ) -> Exception | None:
        """Appends each node's outputs to `values`, and their dtypes and shapes to `observed`.

        It stops at an exception of `invoke` or `layer`, and returns it. Any other is raised.
        """

class Rule:
    @property
    def api(self) -> str: ...
    @property
    def grade(self) -> Literal["family", "rule", "record"]: ...
    @property
    def traits(self) -> list[str]: ...
    @property
    def dtype_rows(self) -> int: ...
    @property
    def text(self) -> str:
        """The rule as its file has it."""

class Prediction:
    @property
    def verdict(self) -> Literal["accepted", "refused", "unknown"]:
        """`unknown`: no family or inferred rule has this form, and no record is this very call."""
    @property
    def rule(self) -> int | None: ...
    @property
    def outputs(self) -> list[TensorType | None]: ...

class Rules:
    """Operator knowledge of one library: a list of rules and records."""

    def __init__(self, library: str) -> None: ...
    def add(self, text: str | bytes, origin: str = "<rules>") -> str:
        """Adds a rule file and returns the library version that it names. Raises FormatError."""
    def __len__(self) -> int: ...
    def __getitem__(self, index: int) -> Rule: ...
    def of_api(self, api: str) -> list[int]: ...
    def instance(
        self, index: int, seed: int, row: int | None = None, backward: bool = False
    ) -> Graph | None:
        """A one-node graph that the rule accepts, or None if the solver finds none.

        A record gives its own call. `row` picks a dtype row. `backward` adds that pass where the
        row allows it.
        """
    def predict(self, graph: Graph) -> list[Prediction]:
        """What the rules say of each node, given the types that the graph states."""
    def traits(self, api: str) -> list[str]:
        """Every trait that some rule or record of the API has."""
    def set_aside(self, index: int) -> None:
        """Stops mutation and generation from using the rule."""

class Space:
    """All that COMET's measures can count: what is stated, or else what the rules span."""

    def __init__(self, rules: Rules, stated: LayerSpace | None = None) -> None: ...

class Diversity:
    """What one target has covered of a space. Processes forked after it is made share it."""

    def __init__(self, space: Space, path: str | bytes = "") -> None:
        """With a path it is kept in that file, which starts afresh if it is for another space."""
    def add(self, graph: Graph) -> bool:
        """Counts a graph that ran, and says whether it had anything new."""
    def attempt(self, graph: Graph) -> None:
        """Lowers the worth of all that the graph would add, in case it does not run."""
    def novelty(self, graph: Graph) -> float:
        """How much the graph would add, for its size."""
    def counts(self) -> list[tuple[int, int]]:
        """Covered and possible: layer inputs, parameter values and sequences."""
    @staticmethod
    def read_counts(path: str | bytes) -> list[tuple[int, int]] | None: ...

class Mutator:
    def __init__(self, rules: Rules, idioms: Idioms, diversity: Diversity, seed: int) -> None: ...
    def mutate(
        self, parent: Graph, kind: int, donor: Graph, places: int = 0
    ) -> tuple[Graph, bool] | None:
        """A mutant by `MUTATORS[kind]`, and whether rules accept all that changed; or None.

        Given `places`, it acts on so many as COMET does. Otherwise it acts on one or a few.
        """

class GapFiller:
    def __init__(self, rules: Rules, idioms: Idioms, diversity: Diversity, seed: int) -> None: ...
    def fill(self, nodes: int) -> Graph | None:
        """A chain of at most so many layers that covers what is missing, if it comes upon any."""

class Muffin:
    def __init__(self, rules: Rules, idioms: Idioms, diversity: Diversity, seed: int) -> None: ...
    def generate(self, nodes: int) -> Graph | None:
        """So many layers, adapters, and a training step. None if the rules are too few."""

class Generator:
    def __init__(self, rules: Rules, seed: int, idioms: Idioms | None = None) -> None: ...
    def generate(self, nodes: int) -> Graph: ...
    def follow(self, calls: Iterable[Sketched], input: TensorType) -> Graph | None:
        """One try at a graph with these calls, on an input of this type."""

def read_graphs(paths: list[bytes]) -> list[Graph | None]:
    """On several threads. None for a file that is large, unreadable or malformed."""

def simpler(graph: Graph, rules: Rules) -> list[Graph]:
    """Strictly simpler variants, boldest first: fewer nodes, smaller extents, plainer arguments."""

def synthesise(model: Graph, rules: Rules, seed: int) -> tuple[Graph, dict[str, tuple[int, int]]]:
    """A small graph like the model, and how much of each aspect of its diversity it keeps."""
