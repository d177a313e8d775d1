"""Slices, gathers and scatters."""

from neuri.libraries.tf.trace.families.sketch import sketch
from neuri.rules.templates import (
    RANKS,
    axes_within,
    by_axis,
    commas,
    listed,
    names,
    pick,
    with_new_axis,
)


def _slices(rank: int) -> None:
    x, begin, size = names("x", rank), names("b", rank), names("n", rank)
    parts = list(zip(x, begin, size, strict=True))
    where = [f"0 <= {b} <= {e} and -1 <= {n} <= {e} - {b}" for e, b, n in parts]
    shape = listed(f"{n} if {n} >= 0 else {e} - {b}" for e, b, n in parts)
    sketch("Slice", f"float[*x], {listed(begin)}, {listed(size)}", shape, where, x=[rank])


def _span(axis: int, masked: bool) -> tuple[str, str]:
    """How many elements a slice takes of the axis, and where its bounds lie within that axis."""
    extent, begin, end, step = (f"{stem}{axis}" for stem in "xbes")
    first, last = f"{begin} % {extent}", f"({end} if {end} >= 0 else {end} + {extent})"
    if masked:
        first = f"({first} if bm // {2**axis} % 2 == 0 else 0 if {step} > 0 else {extent} - 1)"
        last = f"({last} if em // {2**axis} % 2 == 0 else {extent} if {step} > 0 else -1)"
    top = f"min({last}, {extent} - 1)"
    forward = f"({last} - {first} + {step} - 1) // {step}"
    backward = f"({first} - {top} - {step} - 1) // (0 - {step})"
    within = f"0 - {extent} <= {begin} < {extent} and 0 - {extent} <= {end} <= {extent}"
    return f"max({forward} if {step} > 0 else {backward}, 0)", f"{within} and {step} != 0"


def _strided_slices(rank: int, count: int, masked: bool, dropped: int | None = None) -> None:
    """Of the first `count` axes, of which one may be `dropped`, as an index drops it."""
    spans = [_span(axis, masked) for axis in range(count)]
    kept = [span for axis, (span, _) in enumerate(spans) if axis != dropped]
    shape = listed([*kept, *names("x", rank)[count:]])
    where = [within for _, within in spans] + [f"{span} > 0" for span in kept]
    bounds, masks = commas(listed(names(stem, count)) for stem in "bes"), ""
    if masked:
        masks = ", begin_mask=bm, end_mask=em"
        where += [f"0 <= {mask} < {2**count}" for mask in ("bm", "em")]
    if dropped is not None:
        masks += f", shrink_axis_mask={2**dropped}"
        where += [f"s{dropped} == 1", f"e{dropped} == b{dropped} + 1"]
        where += [f"{mask} // {2**dropped} % 2 == 0" for mask in ("bm", "em") if masked]
    sketch("StridedSlice", f"float[*x], {bounds}{masks}", shape, where, x=[rank])
    if count == rank < 4 and dropped is None:
        update = f"float[*x], {bounds}, float{shape}{masks}"
        sketch("TensorStridedSliceUpdate", update, "[*x]", where, x=[rank])
        where += [f"{extent} > 0" for extent in names("x", rank)]
        sketch("StridedSliceGrad", f"[*x], {bounds}, float{shape}{masks}", "[*x]", where, x=[rank])


def _gathers(rank: int, depth: int) -> None:
    x, i = names("x", rank), names("i", depth)
    shape = listed(by_axis("axis", rank, lambda axis: (*x[:axis], *i, *x[axis + 1 :])))
    arguments = f"float[*x], int[*i] @ integers(0, {pick('axis', x)}), axis"
    sketch("GatherV2", arguments, shape, axes_within(["axis"], rank), x=[rank], i=[depth])


def _by_coordinates(depth: int) -> None:
    """Each index names a place in the first `depth` axes."""
    least = "k0"
    for extent in names("k", depth)[1:]:
        least = f"min({least}, {extent})"
    indices = f"int[*i, {depth}] @ integers(0, {least})"
    for rest in range(3):
        sketch("GatherNd", f"float[*k, *x], {indices}", "[*i, *x]", k=[depth], x=[rest], i=range(3))
        sketch(
            "TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin "
            "TensorScatterUpdate",
            f"float[*k, *x], {indices}, float[*i, *x]",
            "[*k, *x]",
            k=[depth],
            x=[rest],
            i=(1, 2),
        )
        arguments = f"{indices}, float[*i, *x], [*k, *x]"
        sketch("ScatterNd", arguments, "[*k, *x]", f"{least} > 0", k=[depth], x=[rest], i=(1, 2))


for _rank in RANKS[1:]:
    _slices(_rank)
    for _count in {1, min(_rank, 2), min(_rank, 4)}:
        _strided_slices(_rank, _count, masked=False)
        _strided_slices(_rank, _count, masked=True)
        _strided_slices(_rank, _count, masked=_count > 1, dropped=_count - 1)
for _rank in range(1, 5):
    for _depth in range(3):
        _gathers(_rank, _depth)
for _depth in (1, 2, 3):
    _by_coordinates(_depth)
for _rank in range(4):
    _hot = listed(with_new_axis(names("x", _rank), "axis", "k"))
    _arguments = "int[*x], k, float[], float[]"
    sketch("OneHot", _arguments, "[*x, k]", "k > 0", x=[_rank])
    sketch("OneHot", f"{_arguments}, axis", _hot, ["k > 0", f"-1 <= axis <= {_rank}"], x=[_rank])

sketch(
    "StridedSlice",
    "float[*x, n], [0, b], [0, e], [1, s], ellipsis_mask=1",
    "[*x, (e - b + s - 1) // s]",
    ["0 <= b < e <= n", "s > 0"],
    x=range(4),
)
sketch(
    "StridedSlice",
    "float[*x], [0, 0], [0, 0], [1, 1], ellipsis_mask=1, new_axis_mask=2",
    "[*x, 1]",
    x=range(4),
)
sketch("Gather", "float[n, *x], int[*i] @ integers(0, n)", "[*i, *x]", x=range(3), i=range(3))
sketch(
    "GatherV2",
    "float[b, n, *x], int[b, *i] @ integers(0, n), 1, batch_dims=1",
    "[b, *i, *x]",
    x=range(2),
    i=range(3),
)
sketch(
    "ReverseSequence",
    "float[b, n, *x], int[b] @ integers(0, n + 1), seq_dim=1",
    "[b, n, *x]",
    x=range(3),
)
sketch(
    "ReverseSequence",
    "float[n, b, *x], int[b] @ integers(0, n + 1), seq_dim=0, batch_dim=1",
    "[n, b, *x]",
    x=range(3),
)
sketch("UnravelIndex", "int[n] @ integers(0, a * b), [a, b]", "[2, n]", ["a > 0", "b > 0"])
sketch(
    "DynamicStitch ParallelDynamicStitch",
    "[int[n] @ distinct(0, n), int[m] @ distinct(n, n + m)], [float[n, *x], float[m, *x]]",
    "[n + m, *x]",
    x=range(3),
)
sketch("DynamicPartition", "float[n, *x], int[n] @ integers(0, 2), 2", "None, None", x=range(3))
