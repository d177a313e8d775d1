"""Lays out a curve for an SVG of WIDTH by HEIGHT."""

import math
from collections.abc import Sequence
from typing import NamedTuple

WIDTH, HEIGHT = 480, 220
LEFT, RIGHT, TOP, BOTTOM = 52, WIDTH - 22, 10, HEIGHT - 26
_TIME_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


class Tick(NamedTuple):
    place: float
    label: str


class Chart(NamedTuple):
    title: str
    last: int
    points: str
    across: list[Tick]
    up: list[Tick]


def chart(title: str, seconds: Sequence[float], values: Sequence[int]) -> Chart:
    duration = max(seconds[-1], 1)
    unit, length = next(pair for pair in _TIME_UNITS if duration >= 3 * pair[1] or pair[1] == 1)
    step = _step(max(values))
    highest = step * max(1, math.ceil(max(values) / step))

    def x(at: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * at / duration, 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / highest, 1)

    times = range(0, int(duration / length) + 1, _step(duration / length))
    return Chart(
        title,
        values[-1],
        " ".join(f"{x(at)},{y(value)}" for at, value in zip(seconds, values, strict=True)),
        [Tick(x(count * length), f"{count} {unit}" if count else "0") for count in times],
        [Tick(y(value), _short(value)) for value in range(0, highest + 1, step)],
    )


def _step(span: float) -> int:
    """A round number that cuts the span into at most five parts."""
    power: int = 10 ** int(math.log10(max(span / 5, 1)))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= span / 5)


def _short(value: int) -> str:
    for letter, size in (("M", 10**6), ("k", 10**3)):
        if value >= size:
            return f"{value / size:g}{letter}"
    return str(value)
