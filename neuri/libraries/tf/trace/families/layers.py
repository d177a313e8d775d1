"""The fused ops behind layers: biases, normalisation, recurrent cells, losses and quantisation."""

from neuri.libraries.tf.trace.families.sketch import sketch
from neuri.rules.templates import commas

sketch("BiasAdd BiasAddV1", "float[*x, c], float[c]", "[*x, c]", x=range(1, 5))
sketch("BiasAdd", 'float[n, c, *x], float[c], "NCHW"', "[n, c, *x]", x=range(4))
sketch("BiasAddGrad", "float[*x, c]", "[c]", x=range(1, 5))
sketch("BiasAddGrad", 'float[n, c, *x], "NCHW"', "[c]", x=range(4))

for _image, _layout in (("[n, h, w, c]", ""), ("[n, c, h, w]", ', data_format="NCHW"')):
    _options = f"<|, epsilon=0.001>{_layout}<|, is_training=False>"
    for _version, _spare in (("", ""), ("V2", ""), ("V3", ", []")):
        _arguments = commas([f"float{_image}"] + ["float[c]"] * 4) + _options
        sketch(f"FusedBatchNorm{_version}", _arguments, commas([_image] + ["[c]"] * 4) + _spare)
        _operands = [f"float{_image}"] * 2 + ["float[c]"] * 3 + ["float[]"] * bool(_spare)
        _gradients = f"{_image}, [c], [c], [0], [0]"
        sketch(f"FusedBatchNormGrad{_version}", commas(_operands) + _options, _gradients)

sketch("SoftmaxCrossEntropyWithLogits", "float[n, c], float[n, c]", "[n], [n, c]")
sketch("SparseSoftmaxCrossEntropyWithLogits", "float[n, c], int[n] @ integers(0, c)", "[n], [n, c]")
sketch(
    "CTCLoss",
    "float[t, 1, c], long[1, 2] @ full(0), int[1] @ integers(0, c - 1), "
    "int[1] @ integers(1, t + 1)<|, ctc_merge_repeated=False>",
    "[1], [t, 1, c]",
    "c > 1",
)

_GRU = "float[b, i], float[b, c], float[i + c, 2 * c], float[i + c, c], float[2 * c], float[c]"
sketch("GRUBlockCell", _GRU, commas(["[b, c]"] * 4))
sketch(
    "GRUBlockCellGrad", commas([_GRU] + ["float[b, c]"] * 4), "[b, i], [b, c], [b, c], [b, 2 * c]"
)
_LSTM = "float[b, c], float[b, c], float[i + c, 4 * c], float[c], float[c], float[c], float[4 * c]"
_PEEPHOLE = "<|, use_peephole=True>"
sketch("LSTMBlockCell", f"float[b, i], {_LSTM}{_PEEPHOLE}", commas(["[b, c]"] * 7))
sketch(
    "LSTMBlockCellGrad",
    commas([f"float[b, i], {_LSTM}", *["float[b, c]"] * 8, "<True|False>"]),
    "[b, c], [b, 4 * c], [c], [c], [c]",
)
sketch("BlockLSTM BlockLSTMV2", f"t, float[t, b, i], {_LSTM}{_PEEPHOLE}", commas(["[t, b, c]"] * 7))
sketch(
    "BlockLSTMGrad BlockLSTMGradV2",
    commas([f"t, float[t, b, i], {_LSTM}", *["float[t, b, c]"] * 9, "<True|False>"]),
    "[t, b, i], [b, c], [b, c], [i + c, 4 * c], [c], [c], [c], [4 * c]",
)

_RANKS = range(1, 5)
_NARROW = "<|, narrow_range=True>"


def _quantisers(bits: str, where: list[str]) -> None:
    ranged = f"min=-1.0, max=2.0{bits}{_NARROW}"
    sketch("FakeQuantWithMinMaxArgs", f"float[*x], {ranged}", "[*x]", where, x=_RANKS)
    gradient = f"float[*x], float[*x], {ranged}"
    sketch("FakeQuantWithMinMaxArgsGradient", gradient, "[*x]", where, x=[2])
    for suffix, each in (("", ""), ("PerChannel", "c")):
        bounds = f"float[{each}] @ uniform(-3.0, -0.5), float[{each}] @ uniform(0.5, 3.0)"
        op, arguments = f"FakeQuantWithMinMaxVars{suffix}", f"float[*x, c], {bounds}{bits}{_NARROW}"
        sketch(op, arguments, "[*x, c]", where, x=(0, 1, 3))
        gradients = f"[*x, c], [{each}], [{each}]"
        sketch(f"{op}Gradient", f"float[*x, c], {arguments}", gradients, where, x=[1])


_quantisers("", [])
_quantisers(", num_bits=k", ["2 <= k <= 16"])
_BOUNDS = "float[] @ uniform(-3.0, -0.5), float[] @ uniform(0.5, 3.0)"
sketch(
    "QuantizeAndDequantizeV2 QuantizeAndDequantizeV4",
    f"float[*x], {_BOUNDS}, num_bits=k<|, range_given=True>{_NARROW}",
    "[*x]",
    "2 <= k <= 16",
    x=(1, 2, 4),
)
sketch(
    "QuantizeAndDequantizeV3", f"float[*x], {_BOUNDS}, k{_NARROW}", "[*x]", "2 <= k <= 16", x=_RANKS
)
sketch("QuantizeAndDequantizeV4Grad", f"float[*x], float[*x], {_BOUNDS}", "[*x], [], []", x=_RANKS)
