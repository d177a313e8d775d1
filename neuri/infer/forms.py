"""Partial operators: calls with their extents, numbers and dtypes left open."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

from neuri.graph.program import Argument, Call, DType, Layer, Name, Node, Program, Ref, TensorType
from neuri.graph.uses import mapped

# A value for each symbol of a form: the extents of its tensors, then its integer arguments.
Point: TypeAlias = tuple[int, ...]
# A dtype for each tensor and dtype argument, in the order of the call.
Row: TypeAlias = tuple[str, ...]

# Larger integers are sentinels, such as "to the end", and stay as they are.
LARGEST_SYMBOL = 1 << 20
NORMAL = Call("normal")
FLOATING = ("float", "bfloat", "complex")  # How the names of dtypes with gradients start.


@dataclass(frozen=True, slots=True)
class Slot:
    """An open argument. `index` counts the form's integers, its reals, or the places of a row."""

    kind: str  # int, real or dtype
    index: int


class Query(NamedTuple):
    """What fills a form to make one call, and how to run it."""

    point: Point
    row: Row
    reals: tuple[float, ...]
    recipes: tuple[Call, ...]
    strided: tuple[int, ...] = ()  # The tensors to make non-contiguous.
    gradients: tuple[int, ...] = ()  # The tensors to differentiate with respect to.
    watch: bool = False  # Whether to measure the traits that one run shows.
    thorough: bool = False  # Whether to look for uninitialised and non-finite results too.


Case: TypeAlias = "tuple[Form, Query]"


def map_leaves(node: Node, leaf: Callable[[str, Any], Any]) -> Node:
    """Replaces each leaf by `leaf(keyword, value)`, in the order of the call's text."""
    positional = partial(leaf, "")

    def keywords(kwargs: dict[str, Argument]) -> dict[str, Argument]:
        return {key: mapped(item, partial(leaf, key)) for key, item in kwargs.items()}

    layer = node.layer
    if layer:
        layer = Layer(mapped(layer.args, positional), keywords(layer.kwargs), keywords(layer.state))
    return Node(node.api, mapped(node.args, positional), keywords(node.kwargs), (), layer)


def leaves(node: Node) -> list[tuple[Any, str]]:
    found: list[tuple[Any, str]] = []
    map_leaves(node, lambda keyword, value: found.append((value, keyword)))
    return found


@dataclass(frozen=True, eq=False)
class Form:
    """An API with fixed keywords, list lengths, ranks and literal arguments."""

    node: Node  # Its tensors are `Ref(0)`, `Ref(1)`, … in the order of the call.
    ranks: tuple[int, ...]

    @property
    def api(self) -> str:
        return self.node.api

    @cached_property
    def skeleton(self) -> str:
        """What forms that differ only in ranks share."""
        return call_text(self.node, lambda slot: getattr(slot, "kind", "tensor"))

    @cached_property
    def key(self) -> tuple[str, tuple[int, ...]]:
        return self.skeleton, self.ranks

    @cached_property
    def axes(self) -> list[range]:
        """Where each tensor's extents are in a point."""
        ends = list(accumulate(self.ranks))
        return [range(end - rank, end) for end, rank in zip(ends, self.ranks, strict=True)]

    @cached_property
    def extent_count(self) -> int:
        return sum(self.ranks)

    @cached_property
    def columns(self) -> list[int]:
        """Where each tensor's dtype is in a row."""
        typed = [
            value
            for value, _ in leaves(self.node)
            if isinstance(value, Ref) or (isinstance(value, Slot) and value.kind == "dtype")
        ]
        return [column for column, value in enumerate(typed) if isinstance(value, Ref)]

    def shapes(self, point: Point) -> list[tuple[int, ...]]:
        return [point[axes.start : axes.stop] for axes in self.axes]

    def elements(self, point: Point) -> int:
        return sum(math.prod(point[axes.start : axes.stop]) for axes in self.axes)

    def types(self, query: Query) -> list[TensorType]:
        shapes = zip(self.columns, self.shapes(query.point), strict=True)
        return [TensorType(query.row[column], shape) for column, shape in shapes]

    def floating(self, row: Row) -> tuple[int, ...]:
        """The tensors that can have a gradient."""
        return tuple(i for i, column in enumerate(self.columns) if row[column].startswith(FLOATING))

    def fill(self, query: Query) -> Node:
        first = self.extent_count

        def leaf(_: str, value: Any) -> Any:
            if type(value) is not Slot:
                return value
            if value.kind == "int":
                return query.point[first + value.index]
            if value.kind == "real":
                return query.reals[value.index]
            return DType(query.row[value.index])

        return map_leaves(self.node, leaf)


def abstract(node: Node, types: Sequence[TensorType]) -> tuple[Form, Query]:
    """The form of a concrete call, and the query that gives the call back."""
    shapes: list[tuple[int, ...]] = []
    integers: list[int] = []
    reals: list[float] = []
    row: list[str] = []

    def leaf(_: str, value: Any) -> Any:
        if isinstance(value, Ref):
            shapes.append(types[value.index].shape)
            row.append(types[value.index].dtype)
            return Ref(len(shapes) - 1)
        if isinstance(value, DType):
            row.append(value.name)
            return Slot("dtype", len(row) - 1)
        if type(value) is int and abs(value) <= LARGEST_SYMBOL:
            integers.append(value)
            return Slot("int", len(integers) - 1)
        if type(value) is float and math.isfinite(value):
            reals.append(value)
            return Slot("real", len(reals) - 1)
        return value

    form = Form(map_leaves(node, leaf), tuple(len(shape) for shape in shapes))
    point = (*(extent for shape in shapes for extent in shape), *integers)
    return form, Query(point, tuple(row), tuple(reals), (NORMAL,) * len(shapes))


def read_case(program: Program) -> Case:
    """The form and query of a one-node program."""
    node = program.nodes[0]
    form, query = abstract(node, [source.type for source in program.sources])
    refs = (value for value, _ in leaves(node) if isinstance(value, Ref))
    return form, query._replace(recipes=tuple(program.sources[ref.index].recipe for ref in refs))


def argument_text(value: Argument, name: Callable[[Any], str] = str) -> str:
    """An argument as graph and rule files spell it. `name` spells tensors and slots."""
    match value:
        case Ref() | Slot():
            return name(value)
        case DType():
            return value.name
        case Name():
            return value.path
        case str():
            return json.dumps(value, ensure_ascii=False)
        case complex():
            return f"complex({value.real!r}, {value.imag!r})"
        case list():
            return f"[{_items_text(value, {}, name)}]"
        case tuple():
            return f"({_items_text(value, {}, name)}{',' * (len(value) == 1)})"
        case slice():
            return f"slice({_items_text((value.start, value.stop, value.step), {}, name)})"
    return "..." if value is Ellipsis else repr(value)


def _items_text(
    args: Sequence[Argument], kwargs: dict[str, Argument], name: Callable[[Any], str]
) -> str:
    items = [argument_text(value, name) for value in args]
    for key, value in kwargs.items():
        items.append(
            f"{key if key.isidentifier() else json.dumps(key)}={argument_text(value, name)}"
        )
    return ", ".join(items)


def call_text(node: Node, name: Callable[[Any], str]) -> str:
    text = node.api
    if node.layer:
        text += f"({_items_text(node.layer.args, node.layer.kwargs, name)})"
        if node.layer.state:
            text += f"{{{_items_text((), node.layer.state, name)}}}"
    return f"{text}({_items_text(node.args, node.kwargs, name)})"


def recipe_text(recipe: Call) -> str:
    """A recipe as a rule gives it: without a seed, and with any string as an expression."""
    args = [value if isinstance(value, str) else argument_text(value) for value in recipe.args]
    return f"{recipe.name}({', '.join(args)})"
