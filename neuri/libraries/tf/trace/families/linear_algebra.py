"""Matrix products, factorisations, diagonals and Fourier transforms."""

from itertools import product

from neuri.libraries.tf.trace.families.sketch import sketch
from neuri.rules.templates import broadcast, commas, names

_BATCH = range(3)
_DEFINITE = "float[*x, n, n] @ positive_definite()"
# An iteration that does not converge, as on NaN, is refused.
_FINITE = "float[*x, m, n] @ normal()"

for _flip_x, _flip_y in product((False, True), repeat=2):
    _a, _b = "k, m" if _flip_x else "m, k", "n, k" if _flip_y else "k, n"
    _flags = ", transpose_a=True" * _flip_x + ", transpose_b=True" * _flip_y
    sketch("MatMul", f"float[{_a}], float[{_b}]{_flags}", "[m, n]", empty=True)
    sketch("SparseMatMul", f"float[{_a}], float[{_b}]{_flags}<|, a_is_sparse=True>", "[m, n]")
    _flags = ", adj_x=True" * _flip_x + ", adj_y=True" * _flip_y
    sketch("BatchMatMul", f"float[*x, {_a}], float[*x, {_b}]{_flags}", "[*x, m, n]", x=_BATCH)
    for _left, _right in [*product(_BATCH, _BATCH), (3, 3)]:
        _batch, _where = broadcast(names("x", _left), names("y", _right))
        _operands, _shape = f"float[*x, {_a}], float[*y, {_b}]", f"[{commas((*_batch, 'm, n'))}]"
        sketch("BatchMatMulV2", _operands + _flags, _shape, _where, x=[_left], y=[_right])
        if _left == _right < 3:
            _typed = f"{_operands}, Tout=float32{_flags}"
            sketch("BatchMatMulV3", _typed, _shape, _where, x=[_left], y=[_right])

for _equation in (
    *("ij,jk->ik", "ij,kj->ik", "ij,jk->ki", "bij,bjk->bik", "bij,jk->bik", "bij,bkj->bik"),
    *("i,i->", "i,j->ij", "ij,j->i", "ij,ij->i", "ij,ij->ij", "ij,jk->i", "ij,k->ik"),
    *("ij->ji", "ij->i", "ii->i", "ii->", "ijk->kij", "iij,jk->ik"),
    *("abc,cde->abde", "aecd,abcd->acbe", "acbe,aecd->abcd", "abcd,cde->abe"),
):
    _given, _made = _equation.split("->")
    _operands = commas(f"float[{commas(letters)}]" for letters in _given.split(","))
    sketch("Einsum", f'[{_operands}], "{_equation}"', f"[{commas(_made)}]")

sketch("Cross", "float[*x, 3], float[*x, 3]", "[*x, 3]", x=_BATCH)
sketch("MatrixDeterminant", "float[*x, n, n]", "[*x]", x=_BATCH)
sketch("LogMatrixDeterminant", "float[*x, n, n]", "[*x], [*x]", x=_BATCH)
sketch("Cholesky MatrixSquareRoot", _DEFINITE, "[*x, n, n]", x=_BATCH)
sketch("CholeskyGrad", f"{_DEFINITE}, float[*x, n, n]", "[*x, n, n]", x=_BATCH)
sketch("MatrixLogarithm", _DEFINITE.replace("float", "complex"), "[*x, n, n]", x=_BATCH)
sketch("MatrixInverse", f"{_DEFINITE}<|, adjoint=True>", "[*x, n, n]", x=_BATCH)
sketch("Lu", _DEFINITE, "[*x, n, n], [*x, n]", x=_BATCH)
sketch("SelfAdjointEigV2", _DEFINITE, "[*x, n], [*x, n, n]", x=_BATCH)
sketch("Eig", f"{_DEFINITE}, complex64", "[*x, n], [*x, n, n]", x=_BATCH)
sketch("Qr", _FINITE, "[*x, m, min(m, n)], [*x, min(m, n), n]", x=_BATCH)
sketch("Qr", f"{_FINITE}, full_matrices=True", "[*x, m, m], [*x, m, n]", x=_BATCH)
sketch("Svd", _FINITE, "[*x, min(m, n)], [*x, m, min(m, n)], [*x, n, min(m, n)]", x=_BATCH)
sketch("Svd", f"{_FINITE}, full_matrices=True", "[*x, min(m, n)], [*x, m, m], [*x, n, n]", x=_BATCH)
_RIGHT = "float[*x, n, k]"
sketch("MatrixSolve", f"{_DEFINITE}, {_RIGHT}<|, adjoint=True>", "[*x, n, k]", x=_BATCH)
_SIDES = "<|, lower=False><|, adjoint=True>"
sketch("MatrixTriangularSolve", f"{_DEFINITE}, {_RIGHT}{_SIDES}", "[*x, n, k]", x=_BATCH)
sketch(
    "BandedTriangularSolve",
    f"float[*x, b, n] @ uniform(1.0, 2.0), {_RIGHT}{_SIDES}",
    "[*x, n, k]",
    "b <= n",
    x=range(2),
)
sketch(
    "MatrixSolveLs",
    f"{_FINITE}, float[*x, m, k], double[] @ uniform(0.1, 1.0)<|, fast=False>",
    "[*x, n, k]",
    x=_BATCH,
)
sketch(
    "TridiagonalSolve",
    f"float[*x, 3, n] @ normal(), {_RIGHT}<|, partial_pivoting=False>",
    "[*x, n, k]",
    x=_BATCH,
)
sketch("TridiagonalMatMul", commas(["float[*x, 1, n]"] * 3 + [_RIGHT]), "[*x, n, k]", x=_BATCH)

_MATRIX = "float[*x, m, n]"
sketch("MatrixBandPart", f"{_MATRIX}, a, b", "[*x, m, n]", ["a <= m", "b <= n"], x=_BATCH)
sketch("MatrixDiag", "float[*x, n]", "[*x, n, n]", x=_BATCH)
sketch("MatrixDiagPart", _MATRIX, "[*x, min(m, n)]", x=_BATCH)
sketch("MatrixSetDiag", f"{_MATRIX}, float[*x, min(m, n)]", "[*x, m, n]", x=_BATCH)
_SIDE = "n + max(k, 0 - k)"
sketch(
    "MatrixDiagV2 MatrixDiagV3",
    "float[*x, n], k, -1, -1, float[]",
    f"[*x, {_SIDE}, {_SIDE}]",
    x=_BATCH,
)


def _diagonals(k: str, shape: str, where: str) -> None:
    """`k` names one diagonal or a band of them, which have this shape together."""
    for version, align in (("V2", ""), ("V3", '<|, align="LEFT_RIGHT">')):
        part = f"{_MATRIX}, {k}, float[]{align}"
        sketch(f"MatrixDiagPart{version}", part, shape, where, x=range(2))
        replaced = f"{_MATRIX}, float{shape}, {k}{align}"
        sketch(f"MatrixSetDiag{version}", replaced, "[*x, m, n]", where, x=range(2))
        if k != "k":
            made, filled = f"float{shape}, {k}, m, n, float[]{align}", [where, "a <= 0 <= b"]
            sketch(f"MatrixDiag{version}", made, "[*x, m, n]", [*filled, "m == n"], x=range(2))


_diagonals("k", "[*x, min(m + min(k, 0), n - max(k, 0))]", "0 - m < k < n")
_diagonals("[a, b]", "[*x, b - a + 1, min(m + min(b, 0), n - max(a, 0))]", "0 - m < a < b < n")

for _suffix, _inner in (("", 0), ("2D", 1), ("3D", 2)):
    _ranks = range(_inner, 3 + (_inner > 0))
    sketch(f"FFT{_suffix} IFFT{_suffix}", "complex[*x, n]", "[*x, n]", x=_ranks)
    _real, _half = "[*x, *y, n]", "[*x, *y, n // 2 + 1]"
    sketch(f"RFFT{_suffix}", f"float{_real}, [*y, n]", _half, x=range(2), y=[_inner])
    sketch(f"IRFFT{_suffix}", f"complex{_half}, [*y, n]", _real, "n > 1", x=range(2), y=[_inner])
