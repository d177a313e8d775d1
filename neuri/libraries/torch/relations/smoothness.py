"""Tells from a function's values alone whether it has a derivative at a point."""

import math

from neuri.libraries.torch.relations.ways.derivatives import (
    Point,
    Problem,
    Scalar,
    moved,
    random_like,
)

KINK = "no derivative at this point"
ROUGH = "differences depend on the step"

_STEP, _LONG_STEP = 1e-6, 1e-3
# Kinks of opposite signs may cancel in a sum, so even a trace of one counts.
_MARGIN = 1000.0
_EPSILON = 2.0**-52


def value(function: Scalar, point: Point) -> float:
    return float(function(*(x.detach() for x in point)).detach())


def doubt(problem: Problem, gap: float = math.inf) -> str | None:
    """Why central differences could be as far as `gap` from a right derivative, if they could."""
    function, point, direction = problem
    here = value(function, point)

    def sides(direction: Point, step: float) -> tuple[float, float]:
        """The mean of the two one-sided differences, and how far they are apart."""
        ahead, behind = (value(function, moved(point, direction, each)) for each in (step, -step))
        return (ahead - behind) / (2 * step), (ahead + behind - 2 * here) / step

    (slope, bend), (wider_slope, wider_bend) = sides(direction, _STEP), sides(direction, 2 * _STEP)
    gap = gap if math.isfinite(gap) else 1 + abs(slope)
    # Where the function is smooth, the sides part in proportion to the step. NaN fails each test.
    if not _MARGIN * abs(2 * bend - wider_bend) < gap:
        return KINK
    # The median of equal values has the same slope on both sides, but its slopes do not add up.
    other = [x * y.any() for x, y in zip(random_like(direction, 99), direction, strict=True)]
    both = moved(direction, other, 1.0)
    if not _MARGIN * abs(sides(both, _STEP)[0] - sides(other, _STEP)[0] - slope) < gap:
        return KINK
    if not _MARGIN * (abs(slope - wider_slope) + _EPSILON * abs(here) / _STEP) < gap:
        return ROUGH
    # A kernel that computes in float32 may not notice the short step at all.
    return None if 4 * abs(sides(direction, _LONG_STEP)[0] - slope) < gap else ROUGH
