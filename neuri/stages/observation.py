"""What one run of a model showed, in terms that belong to no library."""

import zlib
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

if TYPE_CHECKING:  # NumPy must not load before a library has limited its threads.
    import numpy.typing as npt

    Array: TypeAlias = npt.NDArray[Any]
else:
    Array = Any

# The nth Python value that is noted has its text at n times this, and its numbers after that.
OUTLINE_PARTS = 1000


class Role(StrEnum):
    OUTPUT = "output"
    INPUT = "input"  # An input as it is after the call.
    STATE = "state"  # A parameter or buffer as it is after the call.
    GRADIENT = "gradient"
    ACTIVATION = "activation"  # A tensor inside the model, by its number in the graph.
    PYTHON = "python"  # A part of one of the values that `code.module.state` lists.
    LOSS = "loss"
    PENALTY = "penalty"  # What a node's regularisers add to the loss.


class Phase(StrEnum):
    FORWARD = "forward"
    LOSS = "loss"  # The loss and its gradient.
    BACKWARD = "backward"
    UPDATE = "update"  # The optimiser's step.


class Use(StrEnum):
    """What was done with a value that is not promised, and so which error may follow."""

    INDEX = "index"
    DIVISOR = "divisor"  # Of integers.
    SHAPE = "shape"  # It decided a shape.
    BRANCH = "branch"  # It reached Python.
    ARGUMENT = "argument"  # Eager mode merely tolerates it, so any check may refuse it.


class Reach(StrEnum):
    """Which of a step's results an operand that is huge, or not finite, may leave in doubt."""

    NONE = "none"  # The step only moves elements.
    ELEMENT = "element"
    SAMPLE = "sample"  # Those with the same index on the first axis.
    ALL = "all"


class Place(NamedTuple):
    """Where a tensor was seen."""

    call: int
    role: Role
    number: int

    def __str__(self) -> str:
        name = f"{self.role} {self.number}"
        if self.role is Role.PYTHON:
            value, part = divmod(self.number, OUTLINE_PARTS)
            name = ["the result", "the model", "a global"][min(value, 2)]
            name = f"tensor {part - 1} in {name}" if part else name
        return name + (f" of call {self.call + 1}" if self.call else "")


@dataclass(frozen=True, slots=True)
class Value:
    dtype: str  # As a graph spells it. `data` is wider where NumPy lacks the dtype.
    data: Array
    # For each reason why the library promises nothing about some elements, a mask of them.
    undefined: dict[str, Array] = field(default_factory=dict)
    # The same for elements that depend on a choice which a law limits.
    chosen: dict[str, Array] = field(default_factory=dict)
    # Which element of a law's outputs each element is a copy of, or zero. See `Observation.laws`.
    origins: Array | None = None
    unshaped: str | None = None  # The one of those reasons that decided its shape too.
    text: str = ""  # Of a Python value. `data` is then its hash.

    @staticmethod
    def of_text(text: str) -> "Value":
        import numpy as np

        return Value("int64", np.array(zlib.crc32(text.encode())), text=text)


@dataclass(frozen=True, slots=True)
class TracedStep:
    """A piece of a run, such as one layer's backward pass, whose inputs and outputs were all seen.

    So it can be blamed alone.
    """

    phase: Phase
    api: str  # Of the layer, the loss or the optimiser.
    node: int | None = None
    reads: tuple[Place, ...] = ()
    writes: dict[Place, str] = field(default_factory=dict)  # Each with a name for messages.
    # Each element that it writes depends only on the same element of what it reads.
    elementwise: bool = False
    reach: Reach = Reach.ALL
    portable: bool = True  # False if each backend may have its own convention for the values.


@dataclass(slots=True)
class Observation:
    values: dict[Place, Value] = field(default_factory=dict)
    # Each output that overlaps in memory with an input or an earlier output, and that other tensor.
    # Paired with itself in the call before, it says that this call overwrote that result.
    aliases: set[tuple[Place, Place]] = field(default_factory=set)
    # Those of `aliases` that a view operator promises.
    views: set[tuple[Place, Place]] = field(default_factory=set)
    written: set[Place] = field(default_factory=set)  # The inputs that a call wrote to.
    # The values that are eager mode's, since the target has none there. They show no choice of its.
    borrowed: set[Place] = field(default_factory=set)
    # Set by an audit: why nothing at all is promised, since some taint could not be followed.
    control_taints: list[str] = field(default_factory=list)
    uses: dict[Use, str] = field(default_factory=dict)  # Set by an audit, each with the reason.
    # Set by an audit: each `Law` that it met, after the origin of the law's first element.
    laws: list[tuple[int, Any]] = field(default_factory=list)
    random_states: list[int] = field(default_factory=list)  # A hash of it after each call.
    keeps_draws: bool = False  # The target says that it draws random numbers as eager mode does.
    clamps: bool = False  # The target may depart from IEEE 754 for infinities, as TFLite does.
    # Set by an audit: some operator met a value that is not finite, even one that nothing reads.
    met_not_finite: bool = False
    # The target ran the model, or some call of it, without compiling anything.
    fell_back: bool = False
    nodes_to_blame: frozenset[int] = frozenset()  # For that, if known. A pack is split by them.
    # The model returned nothing that can be compared, and wrote to no input or state.
    blank: bool = False
    skipped: set[str] = field(default_factory=set)  # The types of results that are not in `values`.
    steps: list[TracedStep] = field(default_factory=list)  # Of a traced run, in order.
    # Set by an audit: the shapes that the library's own shape inference gives.
    promised: dict[Place, tuple[int, ...]] = field(default_factory=dict)

    def taints(self) -> list[str]:
        """Why compiled code may die, as by trusting an index that is not promised."""
        return list(self.uses.values())


@dataclass(frozen=True, slots=True)
class Failure:
    """A run that raised."""

    message: str  # The exception's type and what it says.
    origin: str = ""  # The library's function that raised it.
    unsupported: bool = False  # The library declared a limit of its own.
    internal: bool = False  # An assertion inside the library failed.
    compiling: bool = False  # It was raised before any values were computed.
    building: bool = False  # It was raised while a kernel was built or loaded.
    call: int = 0  # Which call of the model raised.
    nodes_to_blame: frozenset[int] = frozenset()  # If known. A pack is split by them.
    # Those of them that the library has declared unsupported, each with its message.
    refusals: dict[int, str] = field(default_factory=dict)
    step: TracedStep | None = None  # Of a traced run: where it was raised, if that is known.
    before: Observation | None = None  # Of a traced run: the steps that came before.


Run: TypeAlias = Observation | Failure
