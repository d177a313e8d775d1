"""The shapes and constraints of one form, and their synthesis from examples."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from neuri.infer import smt
from neuri.infer._synthesis import UNDEFINED
from neuri.infer.examples import Examples, Shapes
from neuri.infer.forms import Point
from neuri.infer.terms import Evaluator, evaluator, find_axes, symbols_in, vocabulary
from neuri.rules.templates import axes_within

# The cost of refusing a valid call, where the simplest constraint costs 1. Odd calls, those that
# are not `is_plain`, are cheap to refuse, or they would hide the constraints that the rest obey.
_WORTH_TRACED, _WORTH_USUAL, _WORTH_ODD = 20.0, 3.0, 0.25
_COMPUTED_TERMS = 6  # The extents of the outputs that constraints may use.


@dataclass(frozen=True)
class Law:
    symbols: tuple[str, ...]
    yields: tuple[tuple[str, ...], ...]
    axes: tuple[str, ...]  # The ranges of the axes, on which the other expressions rely.
    constraints: tuple[str, ...] = ()

    @property
    def extents(self) -> tuple[str, ...]:
        return tuple(extent for shape in self.yields for extent in shape)

    @cached_property
    def _conditions(self) -> Evaluator:
        return evaluator(self.symbols, self.axes + self.constraints)

    @cached_property
    def _extents(self) -> Evaluator:
        return evaluator(self.symbols, self.extents)

    def broken(self, point: Point) -> list[int]:
        """The conditions that the point fails, counting `axes` first."""
        return [i for i, held in enumerate(self._conditions(point)) if held in (0, UNDEFINED)]

    def shapes(self, point: Point) -> Shapes:
        values = iter(self._extents(point))
        return tuple(tuple([next(values) for _ in shape]) for shape in self.yields)


class Synthesis:
    """Makes laws from the examples, reusing the last one's expressions while they still fit."""

    def __init__(
        self, examples: Examples, symbols: Sequence[str], traced: Collection[Point], predict: bool
    ) -> None:
        """Without `predict`, the shapes of the outputs depend on values and are left alone."""
        self._examples, self._symbols, self._traced = examples, tuple(symbols), traced
        self._predict = predict
        self._fitted: dict[int, str] = {}
        self._words = vocabulary(examples.form, symbols, {})

    def is_right(self, law: Law, point: Point) -> bool:
        examples = self._examples
        if not self._predict:
            return examples.like_anchor(point)
        return examples.results[point] == law.shapes(point)

    def shapes(self, refit: bool) -> Law:
        """A law without constraints. Unless `refit`, its shapes are those of the last."""
        examples, symbols = self._examples, self._symbols
        passing, shapes = examples.passing(), examples.results[examples.anchor] or ()
        if refit:
            ranks = {*examples.form.ranks, *map(len, shapes)}
            examples.axes = find_axes(examples.form, passing, ranks)
            self._words = vocabulary(examples.form, symbols, examples.axes)
            if self._predict:
                self._fit(passing)
        ranges = (axes_within([symbols[index]], size)[0] for index, size in examples.axes.items())
        extents = iter(self._fitted.values())
        yields = tuple(tuple(next(extents) for _ in shape) for shape in shapes if self._predict)
        return Law(symbols, yields, tuple(ranges))

    def constrained(self, law: Law) -> Law:
        """The law with constraints that refuse every example that it is wrong about."""
        examples = self._examples
        points = [
            p for p in dict.fromkeys([examples.anchor, *examples.results]) if not law.broken(p)
        ]
        worth = [self._worth(point) if self.is_right(law, point) else 0.0 for point in points]
        worth[0] = _WORTH_TRACED
        computed = [e for e in dict.fromkeys(law.extents) if not e.isdigit() and " if " not in e]
        table = self._words.table(points, computed[:_COMPUTED_TERMS])
        return replace(law, constraints=tuple(table.constraints(worth)))

    def _worth(self, point: Point) -> float:
        if self._examples.is_plain(point):
            return _WORTH_TRACED if point in self._traced else _WORTH_USUAL
        return 3 * _WORTH_ODD if point in self._traced else _WORTH_ODD

    def _fit(self, passing: list[Point]) -> None:
        examples = self._examples
        if not examples.is_empty(examples.anchor):
            # What an operator makes of an empty input may be anything, and is not explained.
            passing = [point for point in passing if 0 not in point[: examples.form.extent_count]]
        plain = [examples.is_plain(point) or point == examples.anchor for point in passing]
        columns = zip(*(sum(examples.results[p] or (), ()) for p in passing), strict=True)
        table = None
        solved: dict[tuple[int, ...], str] = {}
        for place, target in enumerate(columns):
            if place in self._fitted and target not in solved:
                evaluate = evaluator(self._symbols, (self._fitted[place],))
                rows = zip(passing, target, plain, strict=True)
                if all(evaluate(point)[0] == value for point, value, counts in rows if counts):
                    continue
            if target not in solved:
                table = table or self._words.table(passing, self._words.shape_terms)
                solved[target] = table.fit(target, plain)
            self._fitted[place] = solved[target]


def simplified(law: Law, extent_count: int) -> tuple[Law, list[dict[str, int]]]:
    """The law without redundant constraints, and values on both sides of each remaining one."""
    related = [symbols_in(constraint, law.symbols) for constraint in law.constraints]
    # Bounds on single symbols are swept anyway, and imply nothing of each other.
    if len(related) < 2 or all(len(indices) < 2 for indices in related):
        return law, []
    used = sorted({index for indices in related for index in indices})
    names = [law.symbols[index] for index in used]
    given = tuple(each for each in law.axes if symbols_in(each, names))
    split = sum(index < extent_count for index in used)
    analysis = smt.analyse(law.constraints, given, tuple(names[:split]), tuple(names[split:]))
    return replace(law, constraints=analysis.needed), list(analysis.boundary)
