"""Elementwise and broadcasting ops."""

from itertools import product

from neuri.libraries.tf.trace.families.sketch import sketch
from neuri.rules.templates import RANKS, broadcast, commas, listed, names

_FEW_RANKS = range(5)
_WHOLE = ("int32", "int64", "int8", "int16", "uint8", "uint16", "uint32", "uint64")

sketch(
    "Abs Acos Acosh Asin Asinh Atan Atanh BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 "
    "BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 Ceil Cos Cosh Dawsn Digamma Elu Erf "
    "Erfc Erfinv Exp Expint Expm1 Floor FresnelCos FresnelSin Identity Inv IsFinite IsInf IsNan "
    "LeakyRelu Lgamma Log Log1p Ndtri Neg OnesLike PreventGradient Reciprocal Relu Relu6 Rint "
    "Round Rsqrt Selu Sigmoid Sign Sin Sinh Snapshot Softplus Softsign Spence Sqrt Square "
    "StopGradient Tan Tanh ZerosLike",
    "float[*x]",
    "[*x]",
    empty=True,
)
sketch("LeakyRelu", "float[*x], alpha=0.1", "[*x]", empty=True)
sketch("Invert PopulationCount", "int[*x]", "[*x]", empty=True)
sketch("LogicalNot", "bool[*x]", "[*x]", empty=True)
sketch("Conj Real Imag Angle ComplexAbs", "complex[*x]", "[*x]", empty=True)
sketch(
    "Real Imag Angle ComplexAbs",
    "complex[*x], Tout=float32",
    "[*x]",
    empty=True,
    only=[{"complex64": "complex128", "float32": "float64"}],
)
sketch("Cast", "float[*x], DstT=float32", "[*x]", empty=True)
sketch("Cast", "float[*x], DstT=float32, Truncate=True", "[*x]", x=(1, 2))
sketch("Bucketize", "float[*x], boundaries=[<0.5|-1.0, 1.0>]", "[*x]", x=_FEW_RANKS)
sketch("DataFormatDimMap", "int[*x] @ integers(-4, 4)", "[*x]", x=range(3))

# Between dtypes of one width, to a narrower one, and back.
_ALIKE = [("float32", "int32"), ("float32", "uint32"), ("float64", "int64"), ("float16", "int16")]
_ALIKE += [("int8", "uint8"), ("int64", "uint64"), ("complex64", "float64"), ("int32", "uint32")]
_HALVES = [("int64", "int32"), ("float32", "int16"), ("int16", "uint8"), ("complex64", "float32")]


def _rows(pairs: list[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"float32": given, "int32": made} for given, made in pairs]


_BACK = [(narrow, wide) for wide, narrow in _HALVES]
sketch("Bitcast", "float[*x], int32", "[*x]", only=_rows(_ALIKE + [p[::-1] for p in _ALIKE]))
sketch("Bitcast", "float[*x], int32", "[*x, 2]", only=_rows(_HALVES), x=_FEW_RANKS)
sketch("Bitcast", "float[*x, 2], int32", "[*x]", only=_rows(_BACK), x=_FEW_RANKS)

sketch(
    "EluGrad InvGrad LeakyReluGrad ReciprocalGrad Relu6Grad ReluGrad RsqrtGrad SeluGrad "
    "SigmoidGrad SoftplusGrad SoftsignGrad SqrtGrad TanhGrad ApproximateEqual",
    "float[*x], float[*x]",
    "[*x]",
    x=_FEW_RANKS,
)
sketch("LeakyReluGrad", "float[*x], float[*x], alpha=0.1", "[*x]", x=_FEW_RANKS)
sketch("ApproximateEqual", "float[*x], float[*x], tolerance=0.5", "[*x]", x=_FEW_RANKS)
sketch("Betainc", "<float[*x], float[*x]|float[], float[]>, float[*x]", "[*x]", x=range(1, 4))
sketch("ClipByValue", "float[*x], <float[*x], float[*x]|float[], float[]>", "[*x]", x=RANKS[1:])
sketch("ClipByValue", "float[], float[], float[]", "[]")
sketch("AddN", "[float[*x], float[*x]<|, float[*x]|, float[*x], float[*x], float[*x]>]", "[*x]")
sketch("IdentityN", "[float[*x], float[*y]]", "[*x], [*y]", x=(1, 2, 4), y=(0, 2))
sketch("Select", "bool[*x], float[*x], float[*x]", "[*x]", empty=True)
sketch("Select", "bool[<|n>], float[n, *x], float[n, *x]", "[n, *x]", x=range(1, 4))


def _broadcasting(
    ops: str, operands: str, pairs: list[tuple[int, int]], only: tuple[str, ...] = ()
) -> None:
    """`operands` has the extents `*x` and `*y`."""
    for left, right in pairs:
        shape, where = broadcast(names("x", left), names("y", right))
        rows = [{"int32": dtype} for dtype in only]
        sketch(ops, operands, listed(shape), where, empty=True, only=rows, x=[left], y=[right])


# The ranks of two operands: equal, against a 0-d tensor or a vector, one axis fewer, and the rest.
_ALL = list(product(RANKS, RANKS))
_USUAL = [(a, b) for a, b in _ALL if a == b or (min(a, b) < 2 and max(a, b) < 5) or a == b + 1]
_FEW = [(a, b) for a, b in _USUAL if a < 5 and b in (0, a)] + [(0, 1), (2, 1), (4, 1)]

_broadcasting("AddV2 Sub Mul RealDiv Maximum Minimum", "float[*x], float[*y]", _ALL)
_broadcasting(
    "Add Div DivNoNan Equal FloorDiv FloorMod Greater GreaterEqual Less LessEqual NotEqual Pow "
    "SquaredDifference",
    "float[*x], float[*y]",
    _USUAL,
)
_broadcasting(
    "Atan2 Complex Igamma IgammaGradA Igammac Mod MulNoNan NextAfter Polygamma RandomGammaGrad "
    "TruncateDiv TruncateMod Xdivy Xlog1py Xlogy Zeta",
    "float[*x], float[*y]",
    _FEW,
)
_broadcasting("LogicalAnd LogicalOr", "bool[*x], bool[*y]", _USUAL)
_broadcasting("BitwiseAnd BitwiseOr BitwiseXor", "int[*x], int[*y]", _FEW)
_broadcasting("LeftShift RightShift", "int[*x], int[*y]", _FEW)
# Whole numbers are refused as a divisor of 0, or as a negative exponent.
_broadcasting(
    "Div FloorDiv FloorMod Mod TruncateDiv TruncateMod Pow",
    "int[*x], int[*y] @ integers(1, 8)",
    _FEW,
    _WHOLE,
)
_broadcasting("Div FloorDiv FloorMod Mod", "int[*x], int[*y] @ integers(-8, 0)", _FEW, _WHOLE[:4])

for _ranks in (
    [(n, n, n) for n in RANKS]
    + [r for n in (1, 2, 4) for r in ((n, n, 0), (n, 0, n))]
    + [
        (0, 2, 2),
        (2, 0, 0),
        (1, 2, 1),
        (2, 4, 0),
        (2, 3, 3),
    ]
):
    _operands = [names(stem, rank) for stem, rank in zip("cxy", _ranks, strict=True)]
    _shape, _where = broadcast(*_operands)
    _text = "bool[{}], float[{}], float[{}]".format(*map(commas, _operands))
    sketch("SelectV2", _text, listed(_shape), _where, empty=True)
