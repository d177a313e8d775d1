"""Ops that make, reshape, join and split tensors."""

from itertools import combinations, product

from neuri.libraries.tf.trace.families.sketch import sketch
from neuri.rules.templates import (
    RANKS,
    axes_within,
    broadcast,
    by_axis,
    commas,
    expands_to,
    listed,
    names,
    not_negative,
    pick,
    positive,
    with_extent,
    with_new_axis,
)


def _in_each_rank(rank: int) -> None:
    x, sizes = names("x", rank), names("n", rank)
    sketch("Fill", f"{listed(sizes)}, float[]", listed(sizes), not_negative(sizes))
    sketch("Shape", "float[*x]<|, out_type=int64>", f"[{rank}]", empty=True, x=[rank])
    sketch("Size Rank", "float[*x]", "[]", empty=True, x=[rank])
    sketch("EnsureShape", "float[*x], [*x]", "[*x]", x=[rank])
    grown = listed(with_new_axis(x, "axis", "1"))
    within = axes_within(["axis"], rank + 1)
    sketch("ExpandDims", "float[*x], axis", grown, within, empty=True, x=[rank])
    for count in (1, 2, 3):
        values = listed(["float[*x]"] * count)
        stacked = listed(with_new_axis(x, "axis", str(count)))
        sketch("Pack", values, f"[{count}, *x]", x=[rank])
        sketch("Pack", f"{values}, axis", stacked, within, x=[rank])
    for new in RANKS:
        _reshapes(rank, new)


def _reshapes(rank: int, new: int) -> None:
    x, sizes = names("x", rank), names("n", new)
    where = [*not_negative(sizes), f"prod(*x) == prod({commas(sizes)})"]
    sketch("Reshape", f"float[*x], {listed(sizes)}", listed(sizes), where, empty=True, x=[rank])
    for place in {0, new - 1} if rank and new else ():
        rest = [size for index, size in enumerate(sizes) if index != place]
        known = f"prod({commas(rest)})"
        asked = listed([*rest[:place], "-1", *rest[place:]])
        shape = listed([*rest[:place], f"prod(*x) // {known}", *rest[place:]])
        where = [*positive(rest), f"prod(*x) % {known} == 0"]
        sketch("Reshape", f"float[*x], {asked}", shape, where, x=[rank])
    if new >= max(rank, 1):
        where = [*not_negative(sizes), *expands_to(x, sizes)]
        sketch("BroadcastTo", f"float[*x], {listed(sizes)}", listed(sizes), where, x=[rank])


def _along_every_axis(rank: int) -> None:
    x, order, times = names("x", rank), names("p", rank), names("m", rank)
    where = [f"0 <= {axis} < {rank}" for axis in order]
    where += [f"{a} != {b}" for a, b in combinations(order, 2)]
    moved = listed(pick(axis, x) for axis in order)
    arguments = f"float[*x], {listed(order)}"
    sketch("Transpose ConjugateTranspose", arguments, moved, where, empty=True, x=[rank])
    tiled = listed(f"{a} * {b}" for a, b in zip(x, times, strict=True))
    sketch("Tile", f"float[*x], {listed(times)}", tiled, not_negative(times), x=[rank])
    sketch("Reverse", f"float[*x], bool[{rank}]", "[*x]", x=[rank])
    margins = [(f"lo{axis}", f"hi{axis}") for axis in range(rank)]
    paddings, sides = listed(map(listed, margins)), list(zip(x, margins, strict=True))
    padded = listed(f"{extent} + {lo} + {hi}" for extent, (lo, hi) in sides)
    where = not_negative(side for pair in margins for side in pair)
    sketch("Pad", f"float[*x], {paddings}", padded, where, empty=True, x=[rank])
    sketch("PadV2", f"float[*x], {paddings}, float[]", padded, where, empty=True, x=[rank])
    for mode, sign in (("REFLECT", "<"), ("SYMMETRIC", "<=")):
        arguments = f'float[*x], {paddings}, "{mode}"'
        fits = [f"{side} {sign} {extent}" for extent, pair in sides for side in pair]
        sketch("MirrorPad", arguments, padded, where + fits, x=[rank])
        inner = [(f"{extent} - {lo} - {hi}", (lo, hi)) for extent, (lo, hi) in sides]
        fits = [f"0 <= {side} {sign} {extent}" for extent, pair in inner for side in pair]
        fits += [f"{extent} > 0" for extent, _ in inner]
        shape = listed(extent for extent, _ in inner)
        sketch("MirrorPadGrad", arguments, shape, fits, x=[rank] * (rank < 5))


def _along_some_axes(rank: int) -> None:
    x = names("x", rank)
    for count in range(1, min(rank, 2) + 1):
        axes = names("d", count)
        within = axes_within(axes, rank)
        sketch("ReverseV2", f"float[*x], {listed(axes)}", "[*x]", within, empty=True, x=[rank])
        arguments = f"float[*x], {listed(names('s', count))}, {listed(axes)}"
        sketch("Roll", arguments, "[*x]", within, x=[rank])
    within, chosen = axes_within(["axis"], rank), pick("axis", x)
    sketch("Roll", "float[*x], s, axis", "[*x]", within, x=[rank])
    without = listed(by_axis("axis", rank, lambda i: x[:i] + x[i + 1 :]))
    sketch("Squeeze", "float[*x], axis=[axis]", without, [*within, f"{chosen} == 1"], x=[rank])
    for count in (1, 2, 3, 4):
        where = [*within, f"{chosen} == {count}"]
        arguments = f"float[*x], {count}, axis"
        sketch("Unpack", arguments, commas([without] * count), where, x=[rank] * (count < 4))
        rest = commas(["[*x]"] * count)
        sketch("Unpack", f"float[{count}, *x], {count}", rest, x=[rank - 1] * (count < 4))
        part = listed(with_extent(x, "axis", f"{chosen} // {count}"))
        where = [*within, f"{chosen} % {count} == 0"]
        sketch("Split", f"axis, float[*x], {count}", commas([part] * count), where, x=[rank])
    for count in (2, 3):
        sizes = names("n", count)
        parts = commas(listed(with_extent(x, "axis", size)) for size in sizes)
        where = [*within, *not_negative(sizes), f"{chosen} == {' + '.join(sizes)}"]
        sketch("SplitV", f"float[*x], {listed(sizes)}, axis, {count}", parts, where, x=[rank])


def _concatenations(rank: int, count: int) -> None:
    first, *others = operands = [names(stem, rank) for stem in "wxyz"[:count]]
    where = axes_within(["axis"], rank) + [
        f"{first[i]} == {other[i]} or axis % {rank} == {i}"
        for other in others
        for i in range(rank * (rank > 1))
    ]
    joined = by_axis(
        "axis", rank, lambda i: (*first[:i], " + ".join(o[i] for o in operands), *first[i + 1 :])
    )
    values = listed(f"float{listed(operand)}" for operand in operands)
    sketch("ConcatV2", f"{values}, axis", listed(joined), where, empty=True)
    if count == 2:
        sketch("Concat", f"axis, {values}", listed(joined), where, empty=True)


for _rank in RANKS:
    _in_each_rank(_rank)
for _rank in RANKS[1:]:
    _along_every_axis(_rank)
    _along_some_axes(_rank)
    for _count in (2, 3, 4):
        _concatenations(_rank, _count)

for _ones in (each for rank in range(1, 5) for each in product((True, False), repeat=rank)):
    _shape = ["1" if one else f"x{axis}" for axis, one in enumerate(_ones)]
    _kept = [extent for extent in _shape if extent != "1"]
    if any(_ones):
        sketch("Squeeze", f"float{listed(_shape)}", listed(_kept), [f"{e} > 1" for e in _kept])
sketch("Squeeze", "float[n, 1, 1, c], axis=[1, 2]", "[n, c]")

for _left, _right in ((1, 1), (2, 1), (2, 3)):
    _a, _b = names("a", _left), names("b", _right)
    _where = [*broadcast(_a, _b)[1], *positive(_a + _b)]
    sketch("BroadcastArgs", f"{listed(_a)}, {listed(_b)}", f"[{max(_left, _right)}]", _where)
    sketch("BroadcastGradientArgs", f"{listed(_a)}, {listed(_b)}", "None, None", _where)

sketch("ShapeN", "[float[a, b], float[c]]", "[2], [1]")
sketch("ConcatOffset", "axis, [int[n] @ full(3), int[n] @ full(3)]", "[n], [n]", "0 <= axis < n")
sketch("DataFormatVecPermute", "int[n]", "[n]", "n == 2 or n == 4")
sketch("DataFormatVecPermute", "int[4, 2]", "[4, 2]")
sketch("Range", "a, b, d", "[(b - a + d - 1) // d]", ["d > 0", "b >= a"])
sketch("Range", "a, b, d", "[(a - b - d - 1) // (0 - d)]", ["d < 0", "b <= a"])
sketch("LinSpace", "float[], float[], n", "[n]", "n > 0")
sketch("InvertPermutation", "int[n] @ distinct(0, n)", "[n]")
sketch("Diag", "float[*x]", "[*x, *x]", x=(1, 2))
sketch("DiagPart", "float[*x, *x]", "[*x]", x=(1, 2))

_SQUARES = ["b > 1", "h % b == 0", "w % b == 0"]
sketch("SpaceToDepth", "float[n, h, w, c], b", "[n, h // b, w // b, c * b * b]", _SQUARES)
sketch(
    "DepthToSpace",
    "float[n, h, w, c], b",
    "[n, h * b, w * b, c // (b * b)]",
    ["b > 1", "c % (b * b) == 0"],
)
_MARGINS = not_negative("pqrs")
for _op, _blocks, _least, (_i, _j) in (
    ("", "[[p, q], [r, s]], a", ["a > 1"], "aa"),
    ("ND", "[a, b], [[p, q], [r, s]]", ["a > 0", "b > 0"], "ab"),
):
    sketch(
        f"SpaceToBatch{_op}",
        f"float[n, h, w, c], {_blocks}",
        f"[n * {_i} * {_j}, (h + p + q) // {_i}, (w + r + s) // {_j}, c]",
        [*_least, *_MARGINS, f"(h + p + q) % {_i} == 0", f"(w + r + s) % {_j} == 0"],
    )
    sketch(
        f"BatchToSpace{_op}",
        f"float[n, h, w, c], {_blocks}",
        f"[n // ({_i} * {_j}), h * {_i} - p - q, w * {_j} - r - s, c]",
        [*_least, *_MARGINS, f"n % ({_i} * {_j}) == 0", f"h * {_i} > p + q", f"w * {_j} > r + s"],
    )
sketch(
    "SpaceToBatchND",
    "float[n, w, *x], [b], [[p, q]]",
    "[n * b, (w + p + q) // b, *x]",
    ["b > 0", "p >= 0", "q >= 0", "(w + p + q) % b == 0"],
    x=range(3),
)
sketch(
    "BatchToSpaceND",
    "float[n, w, *x], [b], [[p, q]]",
    "[n // b, w * b - p - q, *x]",
    ["b > 0", "p >= 0", "q >= 0", "n % b == 0", "w * b > p + q"],
    x=range(3),
)
