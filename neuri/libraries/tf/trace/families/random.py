"""Stateless random ops: the same seed gives the same values."""

from neuri.libraries.tf.trace.families.sketch import sketch
from neuri.rules.templates import listed, names, positive

_SEED = "int[2]"
_PHILOX = "bits[1], bits[2], 1"  # A key, a counter and the algorithm.
_BOUNDS = "int[] @ integers(-8, 0), int[] @ integers(1, 9)"
_CHANCE = "float[] @ uniform(0.0, 1.0)"
_ABOVE_ZERO = "float[] @ uniform(0.5, 4.0)"

for _rank in (1, 2, 4):
    _shape, _where = listed(names("n", _rank)), positive(names("n", _rank))
    for _ops, _arguments in {
        "StatelessRandomNormal StatelessRandomUniform StatelessTruncatedNormal": (
            f"{_SEED}<|, float64>"
        ),
        "StatelessRandomNormalV2 StatelessRandomUniformV2 StatelessTruncatedNormalV2": (
            f"{_PHILOX}<|, float64>"
        ),
        "StatelessRandomUniformFullInt": f"{_SEED}, int64",
        "StatelessRandomUniformFullIntV2": f"{_PHILOX}, int64",
        "StatelessRandomUniformInt": f"{_SEED}, {_BOUNDS}",
        "StatelessRandomUniformIntV2": f"{_PHILOX}, {_BOUNDS}",
        "StatelessRandomGammaV2": f"{_SEED}, {_ABOVE_ZERO}",
        "StatelessRandomGammaV3": f"{_PHILOX}, {_ABOVE_ZERO}",
        "StatelessRandomPoisson": f"{_SEED}, {_ABOVE_ZERO}, int32",
        "StatelessRandomBinomial": f"{_SEED}, float[] @ integers(1, 30), {_CHANCE}",
        "StatelessParameterizedTruncatedNormal": (
            f"{_SEED}, float[] @ normal(), {_ABOVE_ZERO}, float[] @ uniform(-3.0, 0.0), "
            f"{_ABOVE_ZERO}"
        ),
    }.items():
        sketch(_ops, f"{_shape}, {_arguments}", _shape, _where)

sketch("StatelessMultinomial", f"float[n, c], k, {_SEED}", "[n, k]", "k > 0")
sketch("StatelessShuffle", f"float[*x], {_PHILOX}", "[*x]", x=range(1, 4))
sketch("StatelessRandomGetKeyCounter", _SEED, "[1], [2]")
sketch("StatelessRandomGetKeyCounterAlg", _SEED, "[1], [2], []")
sketch("RandomIndexShuffle", "int[n] @ integers(0, 9), int[3], int[] @ integers(9, 99)", "[n]")
sketch("SobolSample", "d, n, s<|, float64>", "[n, d]", ["d > 0", "n > 0", "s >= 0"])
sketch(
    "KmeansPlusPlusInitialization",
    "float[n, d] @ normal(), k, long[], r",
    "[k, d]",
    ["0 < k <= n", "r >= 0"],
)
sketch("KMC2ChainInitialization", "float[n], long[]", "[]")
