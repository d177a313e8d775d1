"""Lays out curves for an SVG of WIDTH by HEIGHT."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

WIDTH, HEIGHT = 480, 220
LEFT, RIGHT, TOP, BOTTOM = 52, WIDTH - 22, 10, HEIGHT - 26
_TIME_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


class Tick(NamedTuple):
    place: float
    label: str


class Axes:
    def __init__(self, duration: float, most: int) -> None:
        self._duration = max(duration, 1)
        self._step = _step(most)
        self._highest = self._step * max(1, math.ceil(most / self._step))

    def points(self, pairs: Iterable[tuple[float, float]]) -> str:
        return " ".join(f"{self._x(at)},{self._y(value)}" for at, value in pairs)

    def across(self) -> list[Tick]:
        unit, length = next(p for p in _TIME_UNITS if self._duration >= 3 * p[1] or p[1] == 1)
        times = range(0, int(self._duration / length) + 1, _step(self._duration / length))
        return [Tick(self._x(n * length), f"{n} {unit}" if n else "0") for n in times]

    def up(self) -> list[Tick]:
        return [Tick(self._y(n), _short(n)) for n in range(0, self._highest + 1, self._step)]

    def _x(self, at: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * at / self._duration, 1)

    def _y(self, value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / self._highest, 1)


class Chart(NamedTuple):
    title: str
    last: int
    points: str
    axes: Axes


def chart(title: str, seconds: Sequence[float], values: Sequence[int]) -> Chart:
    axes = Axes(seconds[-1], max(values))
    return Chart(title, values[-1], axes.points(zip(seconds, values, strict=True)), axes)


def _step(span: float) -> int:
    """A round number that cuts the span into at most five parts."""
    power: int = 10 ** int(math.log10(max(span / 5, 1)))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= span / 5)


def _short(value: int) -> str:
    for letter, size in (("M", 10**6), ("k", 10**3)):
        if value >= size:
            return f"{value / size:g}{letter}"
    return str(value)
