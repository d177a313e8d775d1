"""Dtype support and promotion, and the ranges of float arguments, found by trying them."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial
from itertools import product

from neuri._core import DTYPES
from neuri.infer.draws import Draw
from neuri.infer.executor import QueryExecutor
from neuri.infer.forms import FLOATING, Query, Row
from neuri.infer.values import ZEROS, with_recipe
from neuri.libraries.common.tracing import Trait
from neuri.rules.spec import DtypeRow, Real

# The dtypes that take part in promotion. The others work on their own, if at all.
COMMON = (
    *("bool", "uint8", "int8", "int16", "int32", "int64"),
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
)
# One or two of each kind, for calls with too many tensors to try every mixture.
_REPRESENTATIVE = ("float32", "float64", "float16", "int64", "int32", "bool", "complex64")
_MIXED_COLUMNS = 3
# Every limit that a float argument is likely to have lies on one of these.
_LADDER = (-100, -10, -3, -2, -1, -0.5, -1e-5, 0, 1e-5, 0.1, 0.25, 0.5, 0.9, 1, 1.5, 2, 3, 10, 100)


def recast(row: Row, dtype: str, indices: Collection[int]) -> Row:
    """The row with another main dtype. Columns of `indices` keep theirs."""
    free = tuple(old for column, old in enumerate(row) if column not in indices)
    main = next((old for old in free if old.startswith(FLOATING)), free[0] if free else None)
    return tuple(dtype if old == main and i not in indices else old for i, old in enumerate(row))


def candidate_rows(executor: QueryExecutor, rich: Draw, indices: Collection[int]) -> list[Row]:
    """The rows that work for one call: each dtype throughout, and mixtures where any is allowed."""
    base, working = rich.query.row, partial(rich.working_rows, executor)

    def changed(row: Row, column: int, dtypes: Iterable[str]) -> list[Row]:
        # A narrower index would wrap, or be taken for a mask.
        allowed = (d for d in dtypes if column not in indices or d in ("int32", "int64"))
        return [(*row[:column], dtype, *row[column + 1 :]) for dtype in allowed]

    uniform = working([base, *(recast(base, dtype, indices) for dtype in DTYPES)])
    if len(base) < 2 and not indices:
        return uniform
    trials = [changed(base, column, _REPRESENTATIVE) for column in range(len(base))]
    passed = set(working(row for rows in trials for row in rows if row != base))
    loose = [column for column, rows in enumerate(trials) if passed.intersection(rows)]
    if len(base) == 2:
        casts = len(rich.form.ranks) < 2 and len(uniform) > len(COMMON)
        pool: Sequence[str] = DTYPES if casts else COMMON
    else:
        pool = _REPRESENTATIVE
    starts = [row for row in uniform if set(row) <= set(pool)]
    mixed = (changed(row, column, pool) for row in starts for column in loose[:_MIXED_COLUMNS])
    return uniform + working(row for rows in mixed for row in rows if row not in uniform)


def measure_rows(
    executor: QueryExecutor,
    rich: Draw,
    awkward: Sequence[Query],
    rows: Sequence[Row],
    bound: Collection[int],
    traits: set[Trait],
) -> dict[Row, DtypeRow]:
    """The output dtypes of each row that passes zeros and `awkward` too. Adds to `traits`."""
    form = rich.form
    free = [index for index in range(len(form.ranks)) if index not in bound]
    trials = [rich.query._replace(watch=True), with_recipe(rich.query, free, ZEROS), *awkward]
    alive = list(rows)
    outputs: dict[Row, tuple[str, ...]] = {}
    for trial in trials:
        seen = executor.each(form, (trial._replace(row=row) for row in alive))
        survivors = []
        for row, each in zip(alive, seen, strict=True):
            if each.outputs is not None and all(each.outputs):
                dtypes = tuple(output.dtype for output in each.outputs if output)
                if outputs.setdefault(row, dtypes) == dtypes:
                    survivors.append(row)
                    traits |= each.traits
        alive = survivors
    tracked = [
        rich.query._replace(row=row, gradients=gradients)
        for row in alive
        if (gradients := tuple(i for i in form.floating(row) if ("fixed", i) not in traits))
        and any(dtype.startswith(FLOATING) for dtype in outputs[row])
        # A broadcast's gradient is a sum, which the other dtypes lack.
        and {*row, *outputs[row]} <= {*COMMON}
    ]
    seen = executor.each(form, tracked)
    grad = {query.row for query, each in zip(tracked, seen, strict=True) if each.differentiated}
    return {row: DtypeRow(row, outputs[row], row in grad) for row in alive}


def measure_reals(executor: QueryExecutor, rich: Draw, limits: Sequence[Real]) -> list[Real]:
    """The widest ranges within the limits, around the typical values, that work together."""
    typical = tuple(real.typical for real in limits)

    def works(settings: Sequence[tuple[float, ...]]) -> list[bool]:
        seen = executor.each(rich.form, (rich.query._replace(reals=reals) for reals in settings))
        return [rich.predicted(each) for each in seen]

    def with_value(reals: tuple[float, ...], index: int, value: float) -> tuple[float, ...]:
        return (*reals[:index], value, *reals[index + 1 :])

    ranges = []
    for index, (low, middle, high) in enumerate(limits):
        steps = sorted({low, middle, high, *(float(v) for v in _LADDER if low < v < high)})
        queries = (rich.query._replace(reals=with_value(typical, index, value)) for value in steps)
        seen = executor.each(rich.form, queries)
        results = [rich.predicted(each) for each in seen]
        if results != [each.passed for each in seen]:  # The float affects a shape; others may too.
            return [real.pinned() for real in limits]
        bad = [value for value, passed in zip(steps, results, strict=True) if not passed]
        near = [v for v in steps if not any(min(v, middle) <= b <= max(v, middle) for b in bad)]
        ranges.append([min(near, default=middle), max(near, default=middle)])
    if len(limits) > 4:  # Too many corners to try, so all but the first few stay as they were.
        ranges[4:] = [[value, value] for value in typical[4:]]
    while len(limits) > 1:
        corners = list(dict.fromkeys(product(*ranges)))
        bad_corners = [c for c, passed in zip(corners, works(corners), strict=True) if not passed]
        if not bad_corners or bad_corners[0] == typical:
            break
        # Two arguments clash, as a minimum above its maximum. One gives up that side.
        corner = bad_corners[0]
        moved = [index for index, value in enumerate(corner) if value != typical[index]]
        mends = works([with_value(corner, index, typical[index]) for index in moved])
        index = moved[mends.index(True) if True in mends else 0]
        ranges[index][corner[index] > typical[index]] = typical[index]
    return [Real(low, middle, high) for (low, high), middle in zip(ranges, typical, strict=True)]
