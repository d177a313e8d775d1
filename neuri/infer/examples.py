"""Augmentation: making passing and failing examples of a form from a few traced ones."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from random import Random
from typing import TypeAlias

from neuri.infer.executor import QueryExecutor
from neuri.infer.forms import Form, Point, Query

Shapes: TypeAlias = tuple[tuple[int, ...], ...]

# Larger examples are slower, and teach nothing more.
_ELEMentries = 1 << 14
_LARGEST = 130  # The greatest extent that campaigns draw.
_ATTRIBUTES = (0, 1, 2, 3, 5, -1, -2, -3, -6)
_SMALL = 8
_AXIS_CHOICES = 128


class Examples:
    """What the library said of each point tried: the shapes of its outputs, or None."""

    def __init__(
        self, executor: QueryExecutor, form: Form, query: Query, random: Random, wary: bool
    ) -> None:
        self.form = form
        self.query = query
        self.anchor = query.point  # A point that passes, which every rule must accept.
        self.results: dict[Point, Shapes | None] = {}
        self.axes: dict[int, int] = {}  # As `find_axes` last saw them.
        # Set once the operator has crashed on extents that differ where the trace's are equal. It
        # may then read out of bounds unnoticed too, so such points count as failing, unrun.
        self.wary = wary
        self._executor, self._random = executor, random
        self._limit = max(_ELEMentries, form.elements(query.point))

    def add(self, points: Iterable[Point]) -> list[Point]:
        """Runs the points that are new and small enough, and lists them."""
        form, extents = self.form, self.form.extent_count
        new = [
            point
            for point in dict.fromkeys(points)
            if point not in self.results
            and min(point[:extents], default=0) >= 0
            and form.elements(point) <= self._limit
        ]
        self.results |= dict.fromkeys(new)
        tried = [point for point in new if not (self.wary and self._splits_equal_extents(point))]
        seen = self._executor.each(form, (self.query._replace(point=point) for point in tried))
        for point, answer in zip(tried, seen, strict=True):
            outputs = answer.outputs
            typed = outputs is not None and all(outputs)
            self.results[point] = tuple(o.shape for o in outputs or () if o) if typed else None
        crashed = (point for point, each in zip(tried, seen, strict=True) if each.crashed)
        if any(map(self._splits_equal_extents, crashed)):
            self.wary = True
            self.results |= dict.fromkeys(filter(self._splits_equal_extents, self.results))
        return new

    def _splits_equal_extents(self, point: Point) -> bool:
        now: dict[int, int] = {}
        pairs = zip(self.query.point[: self.form.extent_count], point, strict=False)
        return any(now.setdefault(old, new) != new for old, new in pairs)

    def like_anchor(self, point: Point) -> bool:
        """Whether the point passes with outputs of the anchor's number and ranks."""
        shapes, wanted = self.results.get(point), self.results[self.anchor]
        assert wanted is not None
        return shapes is not None and list(map(len, shapes)) == list(map(len, wanted))

    def passing(self) -> list[Point]:
        return [self.anchor, *(p for p in self.results if p != self.anchor and self.like_anchor(p))]

    def is_empty(self, point: Point) -> bool:
        """Whether a tensor is empty. An output that is empty at the anchor too does not count."""
        outputs = zip(self.results[point] or (), self.results[self.anchor] or (), strict=False)
        return 0 in point[: self.form.extent_count] or any(
            0 in a and 0 not in b for a, b in outputs
        )

    def is_plain(self, point: Point) -> bool:
        """Whether no tensor is empty, and each integer but the axes has the anchor's sign.

        Libraries skip checks on empty tensors, and give negative numbers meanings of their own.
        """
        if self.is_empty(point):
            return False
        signed = (i for i in range(self.form.extent_count, len(point)) if i not in self.axes)
        return all((point[index] < 0) == (self.anchor[index] < 0) for index in signed)

    def is_usual(self, point: Point) -> bool:
        return self.like_anchor(point) and self.is_plain(point)

    def usual(self) -> list[Point]:
        return [point for point in self.passing() if self.is_plain(point)] or [self.anchor]

    def shrink_anchor(self) -> None:
        """Moves the anchor to small extents, if any pass."""
        points = smaller_points(self.form, self.anchor)
        self.add(points)
        self.anchor = min(filter(self.like_anchor, [self.anchor, *points]), key=sum)
        self._limit = max(_ELEMentries, self.form.elements(self.anchor))

    def sweep(self, start: Point) -> Iterator[Point]:
        """Each symbol alone, and each set of equal extents together, at its edges."""
        extents = self.form.extent_count
        for index, value in enumerate(start):
            values = (0, 1, value + 1) if index < extents else (value + 1, *_ATTRIBUTES)
            yield from (changed(start, [index], new) for new in values)
        for value in set(start[:extents]):
            same = [index for index in range(extents) if start[index] == value]
            yield from (changed(start, same, new) for new in (0, value + 1, 2 * value))
        yield from (changed(start, range(extents), size) for size in (1, 2, 4))

    def every_axis(self) -> list[Point]:
        """Each choice of axes, on extents that tell them apart."""
        if not self.axes:
            return []
        extents = self.form.extent_count
        small = [point for point in self.usual() if max(point) <= 2 * _SMALL] or [self.anchor]
        start = max(small, key=lambda point: len(set(point[:extents]) - {1}))
        random, points = self._random, []
        choices: Iterable[Point] = product(*map(range, self.axes.values()))
        if math.prod(self.axes.values()) > _AXIS_CHOICES:
            sizes = self.axes.values()
            choices = (tuple(map(random.randrange, sizes)) for _ in range(_AXIS_CHOICES))
        for choice in choices:
            named = zip(self.axes.items(), choice, strict=True)
            values = {i: axis - size * random.randrange(2) for (i, size), axis in named}
            points.append(tuple(values.get(i, value) for i, value in enumerate(start)))
        return points

    def around(self, starts: Sequence[Point]) -> Iterator[Point]:
        """For a shape that is hard to explain: each symbol alone, then the integers at random."""
        random, extents = self._random, self.form.extent_count
        for start in starts:
            for index, value in enumerate(start):
                yield from (changed(start, [index], new) for new in (1, value + 1, 2 * value + 3))
            for _ in range(3 * len(start)):
                grown = {value: value + random.randrange(_SMALL) for value in start[:extents]}
                chosen = random.sample(sorted(grown), min(len(grown), 1 + random.randrange(2)))
                yield tuple(
                    (grown[value] if value in chosen else value)
                    if index < extents
                    else random.choice((value, value, 1, 1, 2, 3, 0 if value < 2 else 4))
                    for index, value in enumerate(start)
                )

    def neighbours(self, starts: Sequence[Point], count: int) -> list[Point]:
        return [self.mutant(self._random.choice(starts)) for _ in range(count)]

    def mutant(self, point: Point) -> Point:
        random, extents = self._random, self.form.extent_count
        if not point:
            return point
        first, second = random.randrange(len(point)), random.randrange(len(point))
        kind, value = random.random(), point[first]
        if kind < 0.1:
            return changed(changed(point, [first], point[second]), [second], value)
        if kind < 0.17:
            return changed(point, [first], point[second])
        if kind < 0.27:
            return self.doubled(point, first)
        # Equal values often must stay equal, and a sum or product needs two to change together.
        chosen = [first]
        if kind < 0.62:
            share = random.choice((0.5, 0.8, 1.0))
            chosen += [i for i, v in enumerate(point) if v == value and random.random() < share]
            if first < extents and value < 2:
                chosen = [index for index in chosen if index < extents]
        elif kind < 0.75:
            chosen.append(second)
            factor, step = random.choice(((1, 1), (1, 2), (1, -1), (2, 0), (3, 0)))
            return tuple(v * factor + step if i in chosen else v for i, v in enumerate(point))
        return changed(point, chosen, self._other_value(value, first < extents))

    def doubled(self, point: Point, index: int) -> Point:
        """Doubles one symbol and some extents, which may keep `channels % groups == 0` true."""
        extents = range(self.form.extent_count)
        chosen = {index, *(other for other in extents if self._random.random() < 0.5)}
        return tuple(2 * value if i in chosen else value for i, value in enumerate(point))

    def _other_value(self, value: int, is_extent: bool) -> int:
        random = self._random
        kind = random.random()
        if kind < 0.03:
            return random.randint(_SMALL, _LARGEST)
        if kind < 0.35:
            return value + random.choice((-1, 1, 1, 2, 3))
        if is_extent:
            return 0 if kind < 0.42 else random.randint(1, _SMALL + 1)
        return random.randint(0, 4) if kind < 0.8 else random.randint(-5, -1)


def changed(point: Point, indices: Iterable[int], value: int) -> Point:
    values = list(point)
    for index in indices:
        values[index] = value
    return tuple(values)


def smaller_points(form: Form, point: Point) -> list[Point]:
    """Points with small values that keep the point's equalities, and its order or its ratios."""
    sizes = sorted({value for value in point if value > 2})
    if not sizes or sizes[-1] <= _SMALL:
        return []
    attributes = set(point[form.extent_count :])
    mappings = [{value: min(value, 3 + place) for place, value in enumerate(sizes)}]
    mappings += [{v: v // k for v in sizes if v >= 2 * k} for k in (32, 8, 4, 2)]
    mappings.append({v: min(v, _SMALL) for v in sizes if v not in attributes})
    return list(dict.fromkeys(tuple(each.get(v, v) for v in point) for each in mappings))
