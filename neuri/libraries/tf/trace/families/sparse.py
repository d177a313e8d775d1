"""Ops on sparse and ragged tensors, which travel as their indices, values and shape."""

from neuri.libraries.tf.trace.families.sketch import sketch

_PLACES = "long[k, 2] @ coordinates(0, min(m, n))"
_SPARSE = f"{_PLACES}, float[k], [m, n]"
# With more coordinates some would repeat, and most results would be undefined.
_SIZED = ["m > 0", "n > 0", "k <= min(m, n) * min(m, n)"]
_PAIR = f"{_SPARSE}, long[j, 2] @ coordinates(0, min(m, n)), float[j], [m, n]"
_PAIR_SIZED = [*_SIZED, "j <= min(m, n) * min(m, n)"]

sketch(
    "SparseDenseCwiseAdd SparseDenseCwiseMul",
    f"{_SPARSE}, float[<m, n|n>]",
    "[k]",
    _SIZED,
)
sketch("SparseDenseCwiseDiv", f"{_SPARSE}, float[m, n] @ uniform(1.0, 4.0)", "[k]", _SIZED)
sketch("SparseTensorDenseAdd", f"{_SPARSE}, float[m, n]", "[m, n]", _SIZED)
for _flag, _shape in (("", "n, p"), (", adjoint_b=True", "p, n")):
    sketch("SparseTensorDenseMatMul", f"{_SPARSE}, float[{_shape}]{_flag}", "[m, p]", _SIZED)
sketch("SparseTensorDenseMatMul", f"{_SPARSE}, float[m, p], adjoint_a=True", "[n, p]", _SIZED)
sketch(
    "SparseToDense",
    f"{_PLACES}, [m, n], float[<k|>], float[]<|, validate_indices=False>",
    "[m, n]",
    _SIZED,
)
sketch("SparseReorder", _SPARSE, "[k, 2], [k]", _SIZED)
sketch("SparseSoftmax", _SPARSE, "[k]", _SIZED)
sketch("SparseReshape", f"{_PLACES}, [m, n], [n, 1, m]", "[k, 3], [3]", _SIZED)
sketch(
    "SparseReduceSum SparseReduceMax",
    f"{_SPARSE}, int[] @ full(1)",
    "[m]",
    _SIZED,
)
sketch("SparseReduceSum SparseReduceMax", f"{_SPARSE}, int[] @ full(0)", "[n]", _SIZED)
sketch(
    "SparseReduceSumSparse SparseReduceMaxSparse",
    f"{_SPARSE}, int[] @ integers(-2, 2)<|, keep_dims=True>",
    "None, None, None",
    _SIZED,
)
sketch("SparseAdd", f"{_PAIR}, float[] @ full(0)", "None, None, [2]", _PAIR_SIZED)
sketch("SparseSparseMaximum SparseSparseMinimum", _PAIR, "None, None", _PAIR_SIZED)
sketch(
    "SparseSlice",
    f"{_SPARSE}, [a, b], [c, d]",
    "None, None, [2]",
    [*_SIZED, "0 <= a < m", "0 <= b < n", "c > 0", "d > 0"],
)
sketch("SparseFillEmptyRows", f"{_SPARSE}, float[]", "None, None, [m], [k]", _SIZED)
sketch(
    "SparseConcat",
    "[long[k, 2] @ coordinates(0, k), long[j, 2] @ coordinates(0, k)], [float[k], float[j]], "
    "[long[2] @ integers(k, k + 1), long[2] @ integers(k, k + 1)], axis",
    "[k + j, 2], [k + j], [2]",
    ["0 <= axis < 2", "j <= k * k"],
)
sketch(
    "SparseBincount",
    "long[k, 1] @ coordinates(0, m), int[k] @ integers(0, s), [m], s, float[k]",
    "[s]",
    ["k <= m", "s > 0"],
)
sketch(
    "SparseAddGrad",
    "float[k], long[i, 2] @ full(0), long[j, 2] @ full(0), long[k, 2] @ full(0)",
    "[i], [j]",
)
sketch(
    "SparseSliceGrad",
    "float[k], long[k, d] @ full(0), long[d] @ full(0), long[k, d] @ full(0)",
    "[k]",
)
sketch(
    "SparseFillEmptyRowsGrad RaggedFillEmptyRowsGrad",
    "long[k] @ distinct(0, n), float[n]",
    "[k], []",
    "k <= n",
)

_ROWS = "float[n, *x], int[k] @ integers(0, n)"
for _kind in ("Sum", "Mean", "SqrtN"):
    _op = f"SparseSegment{_kind}"
    # The ids must ascend, and the last one sets the number of results.
    _ids = "int[k] @ <integers(k // 2|coordinates(0>, k // 2 + 1)"
    sketch(_op, f"{_ROWS}, {_ids}", "[k // 2 + 1, *x]", x=range(3))
    _counted = f"{_ROWS}, int[k] @ coordinates(0, s), s"
    sketch(f"{_op}WithNumSegments", _counted, "[s, *x]", "s > 0", x=range(3))
    _back = "float[s, *x], int[k] @ integers(0, n), int[k] @ coordinates(0, s), n"
    sketch(f"{_op}Grad", _back, "[n, *x]", "n > 0", x=range(3))
    _back = "float[s, *x], int[k] @ distinct(0, k), int[k] @ coordinates(0, s), n"
    sketch(f"{_op}GradV2", _back, "[k, *x], [k]", "n >= k", x=range(3))

sketch(
    "RaggedTensorToTensor",
    "[m, n], float[k], float[], "
    "[int[] @ integers(m, m + 1), int[k] @ coordinates(0, m)], "
    '["FIRST_DIM_SIZE", "VALUE_ROWIDS"]',
    "[m, n]",
    _SIZED,
)
