"""A graph as plain Python values, for the code that runs, emits or builds one.

Tensors are numbered: the sources first, then the outputs of each node in order.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias


@dataclass(frozen=True, slots=True)
class Ref:
    """The tensor with this number."""

    index: int


@dataclass(frozen=True, slots=True)
class DType:
    """A dtype as an argument, by its library-neutral name, such as `float32`."""

    name: str


@dataclass(frozen=True, slots=True)
class Name:
    """A named constant of the library, such as `torch.channels_last`."""

    path: str


# None, bool, int, float, complex, str, Ellipsis, Ref, DType, Name, or a list, tuple or slice of
# arguments.
Argument: TypeAlias = Any


class TensorType(NamedTuple):
    dtype: str
    shape: tuple[int, ...]


class Call(NamedTuple):
    """A name with arguments: a recipe for values, a step of the plan, or a mode."""

    name: str
    args: tuple[Argument, ...] = ()
    kwargs: dict[str, Argument] = {}  # noqa: RUF012 (never written to)


# The layout of a source that is a Python bool, int or float: a 0-d `bool`, `int64` or `float64`.
SCALAR = "scalar"


class Source(NamedTuple):
    role: str  # input, weight or const
    type: TensorType
    recipe: Call
    strides: tuple[int, ...] | None = None  # None is row-major.
    offset: int = 0
    layout: str | None = None  # None is dense, and SCALAR is a Python number.
    grad: bool = False
    # Sources with the same label above 0 share their storage, or are one tensor.
    storage: int = 0
    tensor: int = 0
    # `changes(KEY=[...], ...)`: what the input becomes in the steps that say `change=`.
    changes: Call | None = None


class Layer(NamedTuple):
    """How a node's API is constructed before it is called."""

    args: tuple[Argument, ...]
    kwargs: dict[str, Argument]
    state: dict[str, Argument]


class Node(NamedTuple):
    api: str
    args: tuple[Argument, ...]
    kwargs: dict[str, Argument]
    outputs: tuple[TensorType | None, ...]  # None is a type that only running will tell.
    layer: Layer | None = None


class Program(NamedTuple):
    library: str
    sources: tuple[Source, ...]
    nodes: tuple[Node, ...]
    returns: tuple[int, ...]
    plan: tuple[Call, ...] = (Call("forward"),)
    modes: tuple[Call, ...] = ()  # What the whole model runs under, the outermost first.
    code: str = ""  # Python that defines the model, in place of nodes. See `neuri.code`.


class Idioms(NamedTuple):
    """Which of a library's APIs do the jobs that mutators need. Their rules give the arguments."""

    cast: tuple[str, ...] = ()
    reshape: tuple[str, ...] = ()
    resize: tuple[str, ...] = ()  # Crops and pads.
    copy: tuple[str, ...] = ()
    multiply: tuple[str, ...] = ()
    view: tuple[str, ...] = ()  # A library without views has no strides either.
    write: tuple[str, ...] = ()  # In place, into the first operand.
    constant: tuple[str, ...] = ()
    out_keyword: str | None = None
    project: tuple[str, ...] = ()  # Gives a matrix any number of columns, as a dense layer does.
    merge: tuple[str, ...] = ()  # Joins tensors of one shape.
    pool: tuple[str, ...] = ()
    # What the plan's `train` step may name as `loss=` and `optimizer=`.
    losses: tuple[str, ...] = ()
    optimizers: tuple[str, ...] = ()
    layouts: tuple[str, ...] = ()
    modes: tuple[tuple[Call, ...], ...] = ()  # Each with its variants.
    control: tuple[tuple[Call, ...], ...] = ()  # Modes that leave every call as valid as it was.


class Sketched(NamedTuple):
    """One call of a graph whose operators and wiring are given, and whose arguments are not."""

    apis: tuple[str, ...]  # Any of these.
    operands: tuple[int, ...]  # 0 is the input, n the result of the nth call, and -1 a constant.


class Parameter(NamedTuple):
    """A keyword of a layer's constructor, state or call."""

    values: tuple[Argument, ...] | None  # None for a numeric one, of which five values count.
    default: Argument = ...  # What a call that leaves it out covers; `...` if it is required.


class LayerType(NamedTuple):
    """All that COMET's measures can count for one API. The input is its first tensor."""

    input_ranks: tuple[int, ...]
    output_ranks: tuple[int, ...]
    dtypes: tuple[str, ...]
    parameters: dict[str, Parameter]
    merge: bool = False  # Sequences leave merges out.


# By API. A library that states none has the space that its rules and records span.
LayerSpace: TypeAlias = dict[str, LayerType]
