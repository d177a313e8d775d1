"""Learns the rule of one form: augment, synthesise, challenge, and again until the rule holds."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from neuri.graph.program import Call
from neuri.infer import smt
from neuri.infer.draws import draw, edges
from neuri.infer.examples import Examples, changed
from neuri.infer.executor import QueryExecutor
from neuri.infer.forms import NORMAL, Form, Point, recipe_text
from neuri.infer.law import Law, Synthesis, simplified
from neuri.infer.naming import name_parts
from neuri.infer.records import Sample, spread
from neuri.infer.terms import find_axes, renamed
from neuri.rules.spec import DtypeRow, Real, RuleSpec
from neuri.rules.templates import REAL_LIMIT

_ROUNDS = 9  # Of synthesis. Most rules hold after two.
# After these, shapes stay as they are and constraints only tighten, so that the loop ends.
_OPEN_ROUNDS = 5
_DEEP_ROUNDS = 3  # In these, a shape that is not explained gets more examples.
# A law is given up if it mispredicts or refuses this share of the valid calls.
_HOPELESS = 0.4
_TRACED_POINTS = 16
_EXAMPLES_IN_RULE = 4
_ONES = Call("full", (1,))  # Quicker to make than random values, where any will do.
_EQUATION = re.compile(r"([a-z]\w*) == ([a-z]\w*|\d+)")


@dataclass(frozen=True)
class Learned:
    law: Law
    examples: Examples
    predicts: bool


class Learner:
    def __init__(self, executor: QueryExecutor, sample: Sample, random: Random, wary: bool) -> None:
        """The sample's recipes must suit tensors of any shape."""
        self._executor, self._sample, self._random = executor, sample, random
        recipes = (r if i in sample.needs else _ONES for i, r in enumerate(sample.query.recipes))
        query = sample.query._replace(recipes=tuple(recipes))
        self.examples = Examples(executor, sample.form, query, random, wary)
        self._mistakes = 0  # How often a law of this form has accepted what it should not.
        self._names = name_parts(sample.form)
        self._size = len(query.point)

    def reuse(self, earlier: Learned, traced: Sequence[Point]) -> Learned | None:
        """An earlier form's law, if it fits this form at points inside and just outside it."""
        examples, old = self.examples, earlier.law
        names = dict(zip(old.symbols, self._names.symbols, strict=True))

        def rename(texts: Sequence[str]) -> tuple[str, ...]:
            return tuple(renamed(text, names) for text in texts)

        yields = tuple(map(rename, old.yields))
        law = Law(tuple(names.values()), yields, rename(old.axes), rename(old.constraints))
        synthesis = Synthesis(examples, law.symbols, (), earlier.predicts)
        examples.add([examples.anchor])
        if (
            earlier.predicts == self._sample.shapes_vary
            or examples.results[examples.anchor] is None
        ):
            return None
        if law.broken(examples.anchor) or not synthesis.is_right(law, examples.anchor):
            return None
        points = self._telling(law, list(earlier.examples.results), 12 + 3 * self._size, 2)
        examples.axes = earlier.examples.axes
        examples.add([*traced, *points])
        for point in [*traced, *points]:
            if point not in examples.results:
                continue
            if not law.broken(point):
                if not synthesis.is_right(law, point):
                    return None
            elif examples.is_usual(point) and earlier.examples.results.get(point) is None:
                return None
        return Learned(law, examples, earlier.predicts)

    def learn(self, traced: Sequence[Point]) -> Learned | None:
        examples = self.examples
        examples.add([examples.anchor, *spread(traced, _TRACED_POINTS)])
        if examples.results[examples.anchor] is None:
            return None
        examples.shrink_anchor()
        self._augment()
        predict = not self._sample.shapes_vary
        synthesis = Synthesis(examples, self._names.symbols, set(traced), predict)
        for round_ in range(_ROUNDS):
            is_open = round_ < _OPEN_ROUNDS
            law = synthesis.shapes(refit=is_open)
            usual = examples.usual()
            wrong = [point for point in usual if not synthesis.is_right(law, point)]
            if wrong and round_ < _DEEP_ROUNDS:
                roomiest = sorted(wrong, key=lambda point: (max(point) > 16, -len(set(point))))
                examples.add(examples.around(roomiest[:3]))
                continue
            if not synthesis.is_right(law, examples.anchor) or len(wrong) > _HOPELESS * len(usual):
                return None
            law = synthesis.constrained(law)
            if not is_open and sum(map(bool, map(law.broken, usual))) > _HOPELESS * len(usual):
                return None
            if self._withstands(law, synthesis, is_open):
                # Z3 is slow beside the rest, so it sees only laws that have come this far.
                law, boundary = simplified(law, examples.form.extent_count)
                points = [smt.completed(each, law.symbols, examples.anchor) for each in boundary]
                if self._agrees(law, synthesis, examples.add(points), is_open):
                    return Learned(law, examples, predict)
        return None

    def _augment(self) -> None:
        examples = self.examples
        examples.add(examples.sweep(examples.anchor))
        ranks = {*examples.form.ranks, *map(len, examples.results[examples.anchor] or ())}
        examples.axes = find_axes(examples.form, examples.passing(), ranks)
        for _ in range(3):
            starts = examples.usual()
            # The newest examples are furthest from the traces.
            examples.add(examples.neighbours(starts[len(starts) // 2 :], 4 + 3 * self._size))
        examples.add(examples.every_axis())

    def _withstands(self, law: Law, synthesis: Synthesis, is_open: bool) -> bool:
        """Tries the law where it is most likely wrong: just inside and outside its region."""
        examples, random = self.examples, self._random
        inside = [point for point in examples.passing() if not law.broken(point)]
        rule = self.rule(law, inside, not self._sample.shapes_vary, self._sample)
        at = edges(rule, random)
        drawn = draw(
            self._executor.library.name,
            rule,
            8 * (1 + 2 * self._mistakes),
            random.sample(at, min(len(at), 8)),
            random,
        )
        solved = [each.query.point for each in drawn]
        starts = solved + [point for point in inside if not examples.is_empty(point)] or inside
        near = examples.neighbours(starts, 12 * self._size)
        near += examples.neighbours(
            [p for p in near if not law.broken(p)] or starts, 8 * self._size
        )
        near = [point for point in near if point not in examples.results]
        points = solved + self._telling(law, near, 10 + 3 * self._size, 3 * is_open)
        for index in range(examples.form.extent_count):
            points += [changed(random.choice(starts), [index], size) for size in (0, 0, 1, 1)]
        # An integer that passed only as 1, such as `groups`, may need extents to grow with it.
        for index in range(examples.form.extent_count, self._size):
            if is_open and f"{law.symbols[index]} == 1" in law.constraints:
                points += [examples.doubled(random.choice(starts), index) for _ in range(24)]
        return self._agrees(law, synthesis, examples.add(points), is_open)

    def _telling(self, law: Law, points: list[Point], inside: int, outside: int) -> list[Point]:
        """Some points that the law accepts, and a few that break each constraint alone."""
        self._random.shuffle(points)
        taken: Counter[tuple[int, ...]] = Counter()
        telling = []
        for point in points:
            broken = tuple(law.broken(point))
            if len(broken) < 2 and taken[broken] < (outside if broken else inside):
                taken[broken] += 1
                telling.append(point)
        return telling

    def _agrees(self, law: Law, synthesis: Synthesis, points: list[Point], is_open: bool) -> bool:
        examples = self.examples
        for point in points:
            if not law.broken(point) and not synthesis.is_right(law, point):
                self._mistakes += 1
                return False
        refused = (point for point in points if law.broken(point))
        return not (is_open and any(map(examples.is_usual, refused)))

    def rule(self, law: Law, inside: Sequence[Point], predicts: bool, sample: Sample) -> RuleSpec:
        """The law as a rule, in which equal extents share a symbol."""
        names, form = self._names, sample.form
        merged, constraints = _merge_equal_extents(law, form)
        shapes = self.examples.results[self.examples.anchor] or ()
        plain = [p for p in inside if not self.examples.is_empty(p) and max(p, default=0) < 16]
        examples = (
            {
                name: value
                for name, value in zip(law.symbols, point, strict=True)
                if name not in merged
            }
            for point in spread(plain or inside[:1], _EXAMPLES_IN_RULE)
        )
        recipes = dict(zip(names.tensors, sample.query.recipes, strict=True))
        texts = {name: recipe_text(r) for name, r in recipes.items()}
        return RuleSpec(
            "rule",
            names.call,
            {
                name: tuple(renamed(law.symbols[index], merged) for index in axes)
                for name, axes in zip(names.tensors, form.axes, strict=True)
            },
            tuple(tuple(renamed(e, merged) for e in shape) for shape in law.yields)
            if predicts
            else (None,) * len(shapes),
            (DtypeRow(sample.query.row, ("float32",) * len(shapes)),),
            law.axes + constraints,
            tuple(examples),
            {
                name: Real(min(value, -REAL_LIMIT), value, max(value, REAL_LIMIT))
                for name, value in zip(names.reals, sample.query.reals, strict=True)
            },
            tuple(names.dtypes),
            {
                names.tensors[i]: renamed(texts[names.tensors[i]], merged)
                for i in sorted(sample.needs)
            },
            {name: texts[name] for name, recipe in recipes.items() if recipe != NORMAL},
        )


def _merge_equal_extents(law: Law, form: Form) -> tuple[dict[str, str], tuple[str, ...]]:
    """What replaces each extent that equals a number or symbol, and the other constraints."""
    extents = law.symbols[: form.extent_count]
    merged: dict[str, str] = {}
    rest = []
    for constraint in law.constraints:
        equation = _EQUATION.fullmatch(renamed(constraint, merged))
        sides = sorted(
            equation.groups() if equation else (),
            key=lambda side: extents.index(side) if side in extents else -1,
        )
        if sides and sides[1] in extents:
            kept, gone = sides
            if kept != gone:
                merged = {old: kept if new == gone else new for old, new in merged.items()}
                merged[gone] = kept
        else:
            rest.append(constraint)
    return merged, tuple(dict.fromkeys(renamed(constraint, merged) for constraint in rest))
