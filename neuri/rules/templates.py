"""Building blocks for family rules. A shape is a tuple of expressions, as text."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations
from typing import TypeAlias

from neuri.rules.spec import DtypeRow, Real, RuleSpec

Shape: TypeAlias = tuple[str, ...]

RANKS = range(6)
# No float argument is tried beyond this, which every dtype but bool can hold in magnitude.
REAL_LIMIT = 100.0
_NAME = re.compile(r'"[^"]*"|(?<![\w.])([a-z]\w*)(?![\w.(=])')


def template(
    call: str,
    tensors: Mapping[str, Sequence[str]],
    yields: Sequence[Sequence[str]],
    requires: Iterable[str] = (),
    example: Mapping[str, int] | None = None,
    reals: Mapping[str, float | Real] | None = None,
    dtypes: Mapping[str, str] | None = None,
    needs: Mapping[str, str] | None = None,
) -> RuleSpec:
    """A family rule before it is measured.

    Only the `tensors` and `reals` that the call names are kept. `dtypes` has one that works for
    each dtype argument, and for each tensor that is not float32. Any other name in the call is an
    integer, which `example` gives unless 0 will do; an extent there may be left to be 2 or 3.
    """
    names = [name for name in _NAME.findall(call.partition("(")[2]) if name not in ("", "inf")]
    example, reals, dtypes = example or {}, reals or {}, dtypes or {}
    used = {name: tuple(tensors[name]) for name in names if name in tensors}
    typed = [name for name in names if name in tensors or name in dtypes]
    integers = [name for name in names if name not in (*typed, *reals, "slice")]
    extents = [extent for shape in used.values() for extent in shape if not extent.isdigit()]
    examples = tuple(
        {name: example.get(name, size if name in extents else 0) for name in (*extents, *integers)}
        for size in (2, 3)
    )
    row = DtypeRow(tuple(dtypes.get(name, "float32") for name in typed), ("float32",) * len(yields))
    rule = RuleSpec(
        "family",
        call,
        used,
        tuple(tuple(shape) for shape in yields),
        (row,),
        examples=examples[: 1 + (examples[0] != examples[1])],
        reals={name: _real(reals[name]) for name in names if name in reals},
        dtypes=tuple(name for name in typed if name not in used),
        needs={name: recipe for name, recipe in (needs or {}).items() if name in used},
    ).requiring(requires)
    if not rule.examples:
        raise ValueError(f"the example of {call} on {used} breaks its constraints")
    return rule


def _real(value: float | Real) -> Real:
    return value if isinstance(value, Real) else Real(-REAL_LIMIT, value, REAL_LIMIT)


def names(stem: str, count: int) -> Shape:
    return tuple(f"{stem}{index}" for index in range(count))


def shapes(ranks: Iterable[int] = RANKS, stem: str = "x") -> list[Shape]:
    """A shape of each rank: `()`, `("x0",)`, `("x0", "x1")` and so on."""
    return [names(stem, rank) for rank in ranks]


def commas(items: Iterable[str]) -> str:
    return ", ".join(items)


def listed(items: Iterable[str]) -> str:
    return f"[{commas(items)}]"


def product(factors: Iterable[str]) -> str:
    return " * ".join(factors) or "1"


def positive(symbols: Iterable[str]) -> list[str]:
    return [f"{symbol} > 0" for symbol in dict.fromkeys(symbols) if not symbol.isdigit()]


def not_negative(symbols: Iterable[str]) -> list[str]:
    return [f"{symbol} >= 0" for symbol in dict.fromkeys(symbols) if not symbol.isdigit()]


def axes_within(axes: Sequence[str], rank: int) -> list[str]:
    """Distinct axes, counted from either end. A 0-d tensor has the axes 0 and -1."""
    size = max(rank, 1)
    distinct = [f"{a} % {size} != {b} % {size}" for a, b in combinations(axes, 2)]
    return [f"{-size} <= {axis} and {axis} < {size}" for axis in axes] + distinct


def pick(index: str, choices: Sequence[str]) -> str:
    """`choices[index]`, or 1 for the extent of a 0-d tensor."""
    if len(set(choices)) <= 1:
        return choices[0] if choices else "1"
    return f"pick({index}, {', '.join(choices)})"


def by_axis(axis: str, count: int, shape_at: Callable[[int], Sequence[str]]) -> Shape:
    """The shape that is `shape_at(i)` when the axis is `i` or `i - count`."""
    choices = [shape_at(index) for index in range(max(count, 1))]
    return tuple(pick(axis, extents) for extents in zip(*choices, strict=True))


def with_extent(shape: Shape, axis: str, extent: str) -> Shape:
    if not shape:
        return ()
    return by_axis(axis, len(shape), lambda i: (*shape[:i], extent, *shape[i + 1 :]))


def with_new_axis(shape: Shape, axis: str, extent: str) -> Shape:
    return by_axis(axis, len(shape) + 1, lambda i: (*shape[:i], extent, *shape[i:]))


def reduced(shape: Shape, axes: Sequence[str], keep: bool) -> Shape:
    rank = len(shape)
    if len(axes) == 1:
        return by_axis(
            axes[0], rank, lambda i: (*shape[:i], *"1"[: keep and rank], *shape[i + 1 :])
        )
    if keep:
        named = (" or ".join(f"{axis} % {rank} == {i}" for axis in axes) for i in range(rank))
        return tuple(f"1 if {test} else {old}" for test, old in zip(named, shape, strict=True))

    def kept(place: int, skipped: int) -> str:
        """The extent that ends up at `place`, given that at least `skipped` go before it."""
        last = place + skipped
        if skipped == len(axes):
            return shape[last]
        gone = " + ".join(f"(1 if {axis} % {rank} <= {last} else 0)" for axis in axes)
        return f"{shape[last]} if {gone} == {skipped} else {kept(place, skipped + 1)}"

    return tuple(kept(place, 0) for place in range(rank - len(axes)))


def broadcast(*operands: Shape) -> tuple[Shape, list[str]]:
    """The common shape, and the constraints under which there is one."""
    result, requires = [], []
    for place in range(-max(map(len, operands)), 0):
        extents = list(dict.fromkeys(shape[place] for shape in operands if len(shape) >= -place))
        requires += [f"{a} == {b} or {a} == 1 or {b} == 1" for a, b in combinations(extents, 2)]
        choices = [f"{extent} if {extent} != 1 else " for extent in extents[:-1]]
        result.append("".join(choices) + extents[-1])
    return tuple(result), requires


def expands_to(shape: Shape, target: Shape) -> list[str]:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return [f"{extent} == {wanted} or {extent} == 1" for extent, wanted in pairs]
