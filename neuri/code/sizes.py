"""Writes programs that compute with extents and scalars, and calls them with several of each."""

import math
from collections.abc import Callable, Sequence
from random import Random
from string import Formatter
from typing import Any, NamedTuple

from neuri.code.arithmetic import Arithmetic, Number, Operation, Term
from neuri.graph.program import SCALAR, Call, Program, Source, TensorType

_SCALAR_DTYPES = {int: "int64", float: "float64", bool: "bool"}
_SCALAR_VALUES: dict[type, Sequence[Number]] = {
    int: (-9, -5, -4, -3, -2, -1, 0, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 11, 12),
    float: (-2.5, -1.5, -0.5, -0.25, 0.0, 0.5, 0.75, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 6.25),
    bool: (True, False),
}
# Compilers specialise on 0 and 1, so a program meets those in a later call, if at all.
_EXTENTS = (2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 8, 9, 10, 11, 12, 13, 15, 16, 17, 21, 24)
_RANGES = {"int": (-30, 30), "size": (0, 24), "positive": (1, 24), "count": (1, 4), "pad": (-1, 5)}
_DEPTHS = (0, 1, 1, 2, 2, 2, 3)


class SizeDialect(NamedTuple):
    """How a library spells such programs.

    A use is an expression with fields, and a field with a digit, as `{size1}`, is another value.

    - `x` is a tensor, `d` one of its axes, and `n` the extent there.
    - `index` is an index into that axis, which may be negative, and `length` is from 0 to `n`.
    - `int`, `size`, `positive`, `count` and `pad` are whole numbers within `_RANGES`.
    - `whole`, `float`, `number` and `bool` are any such value, and `exact` is an unrounded number.
    """

    library: str
    module: str  # The class `Model`, with the fields `parameters` and `body`.
    extents: Callable[[str, int, int], Sequence[str]]  # By a tensor's name, an axis and its rank.
    elements: Sequence[str]  # The number of elements of `{0}`.
    item: str  # The number in the 0-d tensor `{0}`.
    operations: Sequence[Operation]  # Besides Python's.
    uses: Sequence[str]
    consumers: Sequence[str]  # What may be done with the tensor `{0}` that a use gives.
    # Turns nodes into code that calls source number 3 `x3`, and writes a `Name` as its path.
    as_code: Callable[[Program], Program | None]


class Inputs:
    """The inputs of a model as each of its calls has them, and the terms that they supply."""

    def __init__(self, dialect: SizeDialect, calls: int, random: Random) -> None:
        self.sources: list[Source] = []
        self.atoms: list[Term] = []
        self.shapes: dict[str, list[tuple[int, ...]]] = {}  # By name, and then by call.
        self._scalars: dict[int, Sequence[Number]] = {}  # By source, and then by call.
        self._dialect, self._calls, self._random = dialect, calls, random

    def add(self, source: Source, shapes: Sequence[tuple[int, ...]]) -> str:
        name = f"x{len(self.sources)}"
        self.sources.append(source)
        if source.role == "input":
            self.shapes[name] = list(shapes)
            self.atoms += [self.extent(name, axis) for axis in range(len(shapes[0]))]
            if len(shapes[0]) > 1 and self._random.random() < 0.3:
                text = self._random.choice(self._dialect.elements).format(name)
                self.atoms.append(Term(text, tuple(map(math.prod, shapes))))
        return name

    def extent(self, name: str, axis: int) -> Term:
        shapes = self.shapes[name]
        text = self._random.choice(self._dialect.extents(name, axis, len(shapes[0])))
        return Term(text, tuple(shape[axis] for shape in shapes))

    def add_scalar(self, values: Sequence[Number], in_tensor: bool = False) -> Term:
        """A Python number, or one that the model has to take out of a tensor."""
        self._scalars[len(self.sources)] = values
        kind = TensorType(_SCALAR_DTYPES[type(values[0])], ())
        source = Source(
            "input", kind, Call("full", (values[0],)), layout=None if in_tensor else SCALAR
        )
        name = self.add(source, [()] * self._calls)
        return Term(self._dialect.item.format(name) if in_tensor else name, tuple(values))

    def add_any_scalar(self) -> None:
        random = self._random
        choices = _SCALAR_VALUES[random.choice((int, int, int, float, float, float, bool))]
        values = varying(random.choice(choices), choices, self._calls, random)
        self.atoms.append(self.add_scalar(values, random.random() < 0.1))

    def calls(self, step: str, numbers: Sequence[int]) -> Program:
        """A program without a model, whose plan has these calls. The first must be number 0."""
        sources, steps = list(self.sources), []
        for index, values in self._scalars.items():
            if any(values[each] != values[0] for each in numbers):
                later = {"value": [values[each] for each in numbers[1:]]}
                sources[index] = sources[index]._replace(changes=Call("changes", (), later))
        for place, number in enumerate(numbers):
            options: dict[str, object] = {}
            if any(each[number] != each[0] for each in self.shapes.values()):
                options["shapes"] = [list(each[number]) for each in self.shapes.values()]
            if any(each[number] != each[0] for each in self._scalars.values()):
                options["change"] = place
            steps.append(Call(step, (), options))
        return Program(self._dialect.library, tuple(sources), (), (), tuple(steps))


def varying(first: Any, choices: Sequence[Any], calls: int, random: Random) -> list[Any]:
    """A value for each call. Some stay, so that a later call differs in just one thing."""
    values = [first]
    while len(values) < calls:
        stays = random.random() < (0.15 if len(values) == 1 else 0.35)
        values.append(values[-1] if stays else random.choice(choices))
    return values


def program(dialect: SizeDialect, random: Random) -> Program:
    calls = random.choice((3, 3, 4))
    inputs = Inputs(dialect, calls, random)
    backward = random.random() < 0.12
    axes = [_extents(calls, random) for _ in range(3)]
    if random.random() < 0.25:
        axes[1][0] = axes[0][0]  # A compiler gives extents that start out equal one symbol.
    for seed in range(random.choice((1, 2, 2))):
        shapes = list(zip(*random.sample(axes, random.choice((1, 1, 2, 2))), strict=True))
        kind = TensorType("float32" if backward or random.random() < 0.75 else "int64", shapes[0])
        recipe = Call("integers", (-9, 10), {"seed": seed})
        inputs.add(Source("input", kind, recipe, grad=backward), shapes)
    for _ in range(random.choice((0, 1, 1, 2))):
        inputs.add_any_scalar()

    writer = _Writer(dialect, inputs, random)
    results = [writer.use(number) for number in range(random.choice((2, 3, 3, 4)))]
    body = "\n        ".join([*writer.lines, f"return {', '.join(results)}"])
    code = dialect.module.format(parameters=", ".join(inputs.shapes), body=body)
    return inputs.calls("backward" if backward else "forward", range(calls))._replace(code=code)


def _extents(calls: int, random: Random) -> list[int]:
    extents = varying(random.choice(_EXTENTS), _EXTENTS, calls, random)
    if random.random() < 0.12:
        extents[random.randrange(1, calls)] = random.choice((0, 1, 1, 1))
    return extents


class _Writer:
    """Gives each number a line of its own, which a later use may read, and reduction may drop."""

    def __init__(self, dialect: SizeDialect, inputs: Inputs, random: Random) -> None:
        self.lines: list[str] = []
        self._dialect, self._inputs, self._random = dialect, inputs, random
        self._arithmetic = Arithmetic(inputs.atoms, random, dialect.operations)

    def use(self, number: int) -> str:
        """Writes one use, and gives the name of its result."""
        random, shapes = self._random, self._inputs.shapes
        use = random.choice(self._dialect.uses)
        tensor = random.choice([name for name in shapes if shapes[name][0]])
        rank = len(shapes[tensor][0])
        axis = random.randrange(rank)
        extent = self._inputs.extent(tensor, axis)
        fields = {"x": tensor, "d": str(axis - rank * random.randrange(2)), "n": extent.text}
        for _, field, _, _ in Formatter().parse(use):
            if field and field not in fields:
                fields[field] = self._named(self._term(field.rstrip("0123456789"), extent))
        text = use.format_map(fields)
        self.lines.append(f"r{number} = {text}")
        if not use.startswith("[") and random.random() < 0.5:  # A list holds plain numbers.
            consumer = random.choice(self._dialect.consumers).format(f"r{number}")
            self.lines.append(f"r{number} = {consumer}")
        return f"r{number}"

    def _term(self, field: str, extent: Term) -> Term:
        arithmetic, random = self._arithmetic, self._random
        depth = random.choice(_DEPTHS)
        if field in _RANGES:
            low, high = map(arithmetic.constant, _RANGES[field])
            return arithmetic.within(low, high, depth)
        if field == "length":
            return arithmetic.within(arithmetic.constant(0), extent, depth)
        if field == "index":
            low = Term(f"(-{extent.text})", tuple(-each for each in extent.values))
            high = Term(f"({extent.text} - 1)", tuple(each - 1 for each in extent.values))
            return arithmetic.within(low, high, depth)
        kinds = {"whole": int, "float": float, "bool": bool}
        term = arithmetic.term(kinds.get(field) or random.choice((int, float)), depth)
        return term if term.exact or field != "exact" else arithmetic.term(int, depth)

    def _named(self, term: Term) -> str:
        name = f"n{len(self.lines)}"
        self.lines.append(f"{name} = {term.text}")
        if self._random.random() < 0.3:
            self._arithmetic.atoms.append(term._replace(text=name))
        return name
