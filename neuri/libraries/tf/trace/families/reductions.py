"""Reductions, scans, sorts and searches."""

from neuri.libraries.tf.trace.families.sketch import sketch
from neuri.rules.templates import RANKS, axes_within, listed, names, pick, reduced

_REDUCTIONS = {"Sum Mean Prod Max Min EuclideanNorm": "float", "All Any": "bool"}


def _reductions(rank: int, axes: tuple[str, ...], spelling: str) -> None:
    for ops, dtype in _REDUCTIONS.items():
        for keep in (False, True):
            arguments = f"{dtype}[*x], {spelling}{', keep_dims=True' * keep}"
            shape = reduced(names("x", rank), axes, keep)
            sketch(ops, arguments, listed(shape), axes_within(axes, rank), empty=True, x=[rank])


def _along_one_axis(rank: int) -> None:
    x, within = names("x", rank), axes_within(["axis"], rank)
    _reductions(rank, ("axis",), "axis")
    sketch(
        "ArgMax ArgMin",
        "float[*x], axis<|, output_type=int32>",
        listed(reduced(x, ["axis"], keep=False)),
        [*within, f"{pick('axis', x)} > 0"],
        empty=True,
        x=[rank],
    )
    scan = "float[*x], axis<|, exclusive=True><|, reverse=True>"
    sketch("Cumsum Cumprod CumulativeLogsumexp", scan, "[*x]", within, x=[rank])


for _rank in RANKS[1:]:
    _along_one_axis(_rank)
    for _count in range(1, min(_rank, 4) + 1):
        _reductions(_rank, names("d", _count), listed(names("d", _count)))

_BATCH = range(5)
sketch("Softmax LogSoftmax", "float[*x, n]", "[*x, n]", x=_BATCH)
sketch("L2Loss", "float[*x]", "[]", empty=True)
sketch("ToBool", "float[*x]", "[]", x=range(3))
sketch("TopKV2", "float[*x, n], k<|, sorted=False>", "[*x, k], [*x, k]", "0 <= k <= n", x=range(4))
sketch("NthElement", "float[*x, n], k<|, reverse=True>", "[*x]", "0 <= k < n", x=range(4))
sketch("InTopK InTopKV2", "float[n, c], int[n] @ integers(0, c), k", "[n]", "k >= 0")
sketch("LowerBound UpperBound", "float[b, n] @ sorted(), float[b, m]<|, out_type=int64>", "[b, m]")
sketch("IsotonicRegression", "float[b, n] @ normal()", "[b, n], [b, n]")
sketch(
    "HistogramFixedWidth",
    "float[*x] @ normal(), float[2] @ literal(-2, 2), k",
    "[k]",
    "k > 0",
    x=range(4),
)
_COUNTED = "int[n] @ integers(0, k + 2), k, float[<n|0>]"
sketch("Bincount", _COUNTED, "[k]", "k > 0")
sketch("DenseBincount", f"{_COUNTED}<|, binary_output=True>", "[k]", "k > 0")
sketch("DenseBincount", "int[b, n] @ integers(0, k + 2), k, float[<b, n|0>]", "[b, k]", "k > 0")
sketch(
    "UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin",
    "float[*s, *x], int[*s] @ integers(-1, k), k",
    "[k, *x]",
    "k > 0",
    s=(1, 2),
    x=range(3),
)
# The ids must ascend, and the last one sets the number of results.
sketch(
    "SegmentSum SegmentProd SegmentMax SegmentMin SegmentMean",
    "float[n, *x], int[n] @ <integers(n // 2|coordinates(0>, n // 2 + 1)",
    "[n // 2 + 1, *x]",
    x=range(4),
)
sketch("NearestNeighbors", "float[n, d], float[m, d], k", "[n, k], [n, k]", "0 < k <= m")
sketch("Unique", "float[n]<|, out_idx=int64>", "None, [n]")
sketch("UniqueWithCounts", "float[n]<|, out_idx=int64>", "None, [n], None")
sketch("ListDiff", "float[n], float[m]", "None, None")
sketch("Where", "bool[*x]", "None", x=RANKS[1:])
