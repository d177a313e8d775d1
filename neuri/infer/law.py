"""The shapes and constraints of one form, and their synthesis from examples."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from neuri.infer import smt
from neuri.infer._synthesis import UNDEFINED
from neuri.infer.examples import Examples, Shapes
from neuri.infer.forms import Point
from neuri.infer.terms import Evaluator, Vocabulary, evaluator, find_axes, symbols_in, vocabulary
from neuri.rules.templates import axes_within

# What it costs to refuse a valid call, against a constraint of complexity 1. With an empty tensor,
# libraries skip checks, and such calls would otherwise hide the constraints that the rest obey.
_WORTH_TRACED, _WORTH_USUAL, _WORTH_EMPTY = 20.0, 3.0, 0.25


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

    def is_right(self, law: Law, point: Point) -> bool:
        examples = self._examples
        if not self._predict:
            return examples.like_anchor(point)
        return examples.results[point] == law.shapes(point)

    def law(self, refit: bool) -> Law | None:
        """None if the anchor's own shapes cannot be explained."""
        examples, symbols = self._examples, self._symbols
        passing, shapes = examples.passing(), examples.results[examples.anchor] or ()
        axes = find_axes(examples.form, passing, {*examples.form.ranks, *map(len, shapes)})
        words = vocabulary(examples.form, symbols, axes)
        ranges = tuple(axes_within([symbols[index]], size)[0] for index, size in axes.items())
        yields = self._yields(words, passing, axes, refit) if self._predict else ()
        law = Law(symbols, yields, ranges)
        if not self.is_right(law, examples.anchor):
            return None
        points = [
            p for p in dict.fromkeys([examples.anchor, *examples.results]) if not law.broken(p)
        ]
        worth = [self._worth(point) if self.is_right(law, point) else 0.0 for point in points]
        worth[0] = _WORTH_TRACED
        computed = [extent for extent in law.extents if not extent.isdigit()]
        table = words.table(points, computed[:8])
        return replace(law, constraints=tuple(table.constraints(worth)))

    def _worth(self, point: Point) -> float:
        if self._examples.is_empty(point):
            return 3 * _WORTH_EMPTY if point in self._traced else _WORTH_EMPTY
        return _WORTH_TRACED if point in self._traced else _WORTH_USUAL

    def _yields(
        self, words: Vocabulary, passing: list[Point], axes: Collection[int], refit: bool
    ) -> tuple[tuple[str, ...], ...]:
        examples = self._examples
        columns = zip(*(sum(examples.results[p] or (), ()) for p in passing), strict=True)
        signed = [index for index in range(len(self._symbols)) if index not in axes]
        plain = [not examples.is_empty(p) and all(p[i] >= 0 for i in signed) for p in passing]
        table = None
        solved: dict[tuple[int, ...], str] = {}
        for place, target in enumerate(columns):
            old = self._fitted.get(place)
            if target not in solved and old is not None:
                evaluate = evaluator(self._symbols, (old,))
                if not refit or all(
                    evaluate(p)[0] == t for p, t in zip(passing, target, strict=True)
                ):
                    continue
            if target not in solved:
                table = table or words.table(passing, words.shape_terms)
                solved[target] = table.fit(target, plain)
            self._fitted[place] = solved[target]
        extents = iter(self._fitted.values())
        return tuple(
            tuple(next(extents) for _ in s) for s in examples.results[examples.anchor] or ()
        )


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
