"""What synthesis may build on beside the symbols: the parts of rules that are already known.

These are the extent at an axis, the extents that a reduction keeps, broadcasts, concatenations and
numbers of elements. Trying them first is NeuRI's rule reuse.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np

from neuri.graph.program import Argument
from neuri.infer._synthesis import UNDEFINED, Table
from neuri.infer.forms import Form, Point, Slot
from neuri.rules.spec import FUNCTIONS
from neuri.rules.templates import Shape, broadcast, pick, product, reduced

_WORD = re.compile(r"[A-Za-z_]\w*")
_OPERAND = re.compile(r"\w+|pick\([\w, ]*\)")
_MOST_TERMS = 40  # The search for constraints is cubic in their number.
_BOUND = 1 << 40  # A product beyond this is no extent, and might not fit a table.

Evaluator = Callable[[Point], Sequence[int]]


@lru_cache(maxsize=512)
def evaluator(symbols: tuple[str, ...], expressions: tuple[str, ...]) -> Evaluator:
    """Evaluates our own expressions together. One that has no value gives UNDEFINED."""

    def compiled(texts: Sequence[str]) -> Callable[..., Sequence[int]]:
        source = f"lambda {', '.join(symbols)}: [{', '.join(f'({text})' for text in texts)}]"
        return eval(source, FUNCTIONS)  # type: ignore[no-any-return]

    together = compiled(expressions)
    apart: list[Callable[..., Sequence[int]]] = []

    def one(function: Callable[..., Sequence[int]], point: Point) -> int:
        try:
            return function(*point)[0]
        except (ZeroDivisionError, IndexError):
            return UNDEFINED

    def evaluate(point: Point) -> Sequence[int]:
        try:
            return together(*point)
        except (ZeroDivisionError, IndexError):
            apart[:] = apart or [compiled([text]) for text in expressions]
            return [one(function, point) for function in apart]

    return evaluate


def symbols_in(expression: str, symbols: Sequence[str]) -> list[int]:
    words = set(_WORD.findall(expression))
    return [index for index, name in enumerate(symbols) if name in words]


def bracketed(expression: str) -> str:
    return expression if _OPERAND.fullmatch(expression) else f"({expression})"


def renamed(expression: str, names: dict[str, str]) -> str:
    return _WORD.sub(lambda word: names.get(word[0], word[0]), expression)


def find_axes(form: Form, passing: Sequence[Point], ranks: set[int]) -> dict[int, int]:
    """The integers that behave as axes, each with the number of axes that it chooses among."""
    axes = {}
    for index in range(form.extent_count, len(passing[0])):
        values = {point[index] for point in passing}
        for size in sorted({max(rank, 1) for rank in ranks}):
            both_ends = any(value - size in values for value in values if value >= 0)
            if both_ends and -size <= min(values) and max(values) < size:
                axes[index] = size
                break
    return axes


@dataclass(frozen=True)
class Vocabulary:
    symbols: tuple[str, ...]
    extent_count: int
    shape_terms: tuple[str, ...]  # Of use only in the shape of an output.
    terms: tuple[str, ...]
    guards: tuple[tuple[str, str], ...]

    def table(self, points: Sequence[Point], terms: Sequence[str]) -> Table:
        """A table of the symbols, the common terms, and further `terms`."""
        costs = {
            text: int(text not in self.symbols) for text in (*self.symbols, *terms, *self.terms)
        }
        headings = [(bracketed(t), cost, symbols_in(t, self.symbols)) for t, cost in costs.items()]
        evaluate = evaluator(self.symbols, (*costs, *(test for test, _ in self.guards)))
        try:
            values = np.array([evaluate(point) for point in points], dtype=np.int64)
        except OverflowError:
            clipped = [[v if abs(v) < _BOUND else UNDEFINED for v in evaluate(p)] for p in points]
            values = np.array(clipped, dtype=np.int64)
        rows = values.reshape(len(points), -1)
        return Table(len(self.symbols), self.extent_count, headings, self.guards, rows)


def vocabulary(form: Form, symbols: Sequence[str], axes: dict[int, int]) -> Vocabulary:
    shapes = [tuple(symbols[index] for index in places) for places in form.axes]
    lists = [[form.extent_count + slot for slot in slots] for slots in _integer_lists(form)]
    terms = [
        pick(symbols[axis], shape)
        for axis, size in axes.items()
        for shape in shapes
        if len(shape) == size > 1
    ]
    terms += [product(shape) for shape in shapes[:4] if len(shape) > 1]
    for members in lists:
        if len(members) > 1 and not axes.keys() >= set(members):
            names = [symbols[index] for index in members]
            terms += [product(names), " + ".join(names)]
    shape_terms = list(_joint_extents(shapes))
    factors = [symbols[i] for i in range(form.extent_count, len(symbols)) if i not in axes]
    shape_terms += [f"{name} * {name}" for name in factors if len(factors) == 1]
    guards = []
    for size in sorted(set(axes.values()) - {1}):
        same = [index for index in axes if axes[index] == size]
        places = {index: f"{symbols[index]} % {size}" for index in same}
        terms += places.values() if len(same) > 1 else ()
        for place in places.values():
            guards += [(f"{place} == {i}", f"{place} != {i}") for i in range(size)]
            guards += [(f"{place} < {i}", f"{place} >= {i}") for i in range(2, size - 1)]
        guards += [
            (f"{a} < {b}", f"{a} >= {b}") for a, b in combinations([*places.values()][:3], 2)
        ]
        for group in dict.fromkeys([(*same,), *((*m,) for m in lists if places.keys() >= set(m))]):
            names = [symbols[index] for index in group]
            for shape in shapes[:2]:
                if len(shape) == size > len(group):
                    shape_terms += reduced(shape, names, keep=False)
            if len(group) > 1:
                for i in range(size):
                    named = " or ".join(f"{places[index]} == {i}" for index in group)
                    guards.append((f"({named})", f"not ({named})"))
    return Vocabulary(
        tuple(symbols),
        form.extent_count,
        tuple(dict.fromkeys(shape_terms))[:_MOST_TERMS],
        tuple(dict.fromkeys(terms))[: max(_MOST_TERMS - len(symbols), 0)],
        tuple(guards),
    )


def _joint_extents(shapes: Sequence[Shape]) -> Iterator[str]:
    """What takes several operations: three tensors broadcast or joined, and a flattening."""
    if len(shapes) > 2:
        yield from broadcast(*shapes[:4])[0]
        for place in range(-min(map(len, shapes)), 0):
            yield " + ".join(shape[place] for shape in shapes)
    for shape in shapes[:1]:
        for cut in range(1, len(shape)):
            yield from (product(part) for part in (shape[:cut], shape[cut:]) if len(part) > 2)


def _integer_lists(form: Form) -> list[list[int]]:
    def within(argument: Argument) -> Iterator[list[int]]:
        if isinstance(argument, list | tuple):
            yield [each.index for each in argument if isinstance(each, Slot) and each.kind == "int"]
            for each in argument:
                yield from within(each)

    node = form.node
    arguments = [*node.args, *node.kwargs.values()]
    if node.layer:
        arguments += [*node.layer.args, *node.layer.kwargs.values()]
    return [slots for argument in arguments for slots in within(argument) if slots]
