"""Convolutions, pooling and the other ops that slide a window, with their gradients."""

from typing import NamedTuple

from neuri.libraries.tf.trace.families.sketch import sketch
from neuri.rules.templates import commas, names, not_negative, positive


class _Window(NamedTuple):
    """The parts of a call, as text. `[1, ..., 1]` adds the batch and channel axes."""

    given: str  # The extents that it slides over.
    size: str
    made: str
    strides: str
    padding: str
    where: list[str]
    dilations: str


def _window(axes: int, padding: str, dilated: bool = False, square: bool = False) -> _Window:
    given, size = names("i", axes), names("k", axes)
    strides = ("s",) * axes if square else names("s", axes)
    rates = names("r", axes) if dilated else ("1",) * axes
    where, made = positive((*given, *size, *strides, *rates)), []
    where += [f"{' * '.join(rates)} > 1"] * dilated
    text = f'padding="{padding}"'
    for axis, (i, k, s, r) in enumerate(zip(given, size, strides, rates, strict=True)):
        reach = f"({k} - 1) * {r} + 1" if dilated else k
        room = f"{i} + lo{axis} + hi{axis}" if padding == "EXPLICIT" else i
        made.append(
            f"({i} + {s} - 1) // {s}" if padding == "SAME" else f"({room} - ({reach})) // {s} + 1"
        )
        where += [] if padding == "SAME" else [f"{room} >= {reach}"]
    if padding == "EXPLICIT":
        margins = [f"{side}{axis}" for axis in range(axes) for side in ("lo", "hi")]
        text += f", explicit_paddings=[0, 0, {commas(margins)}, 0, 0]"
        where += not_negative(margins) + [f"{side} < k{side[2:]}" for side in margins]
    return _Window(
        commas(given),
        commas(size),
        commas(made),
        f"[1, {commas(strides)}, 1]",
        text,
        where,
        f"[1, {commas(rates)}, 1]",
    )


def _convolutions(
    ops: str, window: _Window, dilated: bool, channels: str = "o", gradients: bool = True
) -> None:
    """`ops` are the convolution, and its gradients for the input and for the filter."""
    forward, to_input, to_filter = ops.split()
    image, kernel = f"[n, {window.given}, c]", f"[{window.size}, c, o]"
    result = f"[n, {window.made}, {channels}]"
    options = f"strides={window.strides}, {window.padding}"
    options += f", dilations={window.dilations}" * dilated
    where = [*window.where, "c > 0", "o > 0"]
    sketch(forward, f"float{image}, float{kernel}, {options}", result, where)
    if gradients:
        sketch(to_input, f"{image}, float{kernel}, float{result}, {options}", image, where)
        sketch(to_filter, f"float{image}, {kernel}, float{result}, {options}", kernel, where)


def _pools(axes: int, window: _Window) -> None:
    suffix = "3D" if axes == 3 else ""
    image, result, where = f"[n, {window.given}, c]", f"[n, {window.made}, c]", window.where
    options = f"ksize=[1, {window.size}, 1], strides={window.strides}, {window.padding}"
    as_operands = " MaxPoolV2" * (axes == 2)
    sketch(
        f"MaxPool{suffix} AvgPool{suffix}{as_operands}", f"float{image}, {options}", result, where
    )
    sketch(f"AvgPool{suffix}Grad", f"{image}, float{result}, {options}", image, where)
    for order, given, made in (("Grad", result, image), ("GradGrad", image, result)):
        ops = f"MaxPool{suffix}{order}" + f" MaxPool{order}V2" * (axes == 2)
        sketch(ops, f"float{image}, float{result}, float{given}, {options}", made, where)
    if axes == 2:
        flag = "<|, include_batch_in_index=True>"
        sketch("MaxPoolWithArgmax", f"float{image}, {options}{flag}", f"{result}, {result}", where)
        chosen = f"long{result} @ integers(0, i0 * i1 * c)"
        arguments = f"float{image}, float{result}, {chosen}, {options}"
        sketch("MaxPoolGradWithArgmax", arguments, image, where)


def _patches(padding: str, dilated: bool) -> None:
    window = _window(2, padding, dilated)
    image, result = f"[n, {window.given}, c]", f"[n, {window.made}, c]"
    options = f"strides={window.strides}, rates={window.dilations}, {window.padding}"
    kernel, where = f"[{window.size}, c]", window.where
    sketch("Dilation2D", f"float{image}, float{kernel}, {options}", result, where)
    backward = f"float{image}, float{kernel}, float{result}, {options}"
    sketch("Dilation2DBackpropInput", backward, image, where)
    sketch("Dilation2DBackpropFilter", backward, kernel, where)
    arguments = f"float{image}, [1, {window.size}, 1], {options}"
    sketch("ExtractImagePatches", arguments, f"[n, {window.made}, k0 * k1 * c]", where)


def _volume_patches(padding: str) -> None:
    window = _window(3, padding)
    options = f"[1, {window.size}, 1], {window.strides}, {window.padding}"
    result = f"[n, {window.made}, k0 * k1 * k2 * c]"
    sketch("ExtractVolumePatches", f"float[n, {window.given}, c], {options}", result, window.where)


def _other_convolutions(padding: str) -> None:
    window = _window(2, padding)
    options = f"strides={window.strides}, {window.padding}"
    image, kernel = f"float[n, {window.given}, c]", f"float[{window.size}, c, o]"
    result, where = f"[n, {window.made}, o]", window.where
    grouped = f"{image}, float[{window.size}, g, o], {options}"
    sketch("Conv2D", grouped, result, [*where, "c % g == 0", "c > g", "o % (c // g) == 0"])
    sketch("Conv", f"{image}, {kernel}, {options}", result, where)


_CONV_2D = "Conv2D Conv2DBackpropInput Conv2DBackpropFilter"
_CONV_3D = "Conv3D Conv3DBackpropInputV2 Conv3DBackpropFilterV2"
_DEPTHWISE = (
    "DepthwiseConv2dNative DepthwiseConv2dNativeBackpropInput DepthwiseConv2dNativeBackpropFilter"
)
for _padding in ("SAME", "VALID", "EXPLICIT"):
    _convolutions(_CONV_2D, _window(2, _padding), False)
    _convolutions(_CONV_2D, _window(2, _padding, dilated=True), True, gradients=False)
    _convolutions(_DEPTHWISE, _window(2, _padding, square=True), False, "c * o")
for _padding in ("SAME", "VALID"):
    _convolutions(_CONV_3D, _window(3, _padding), False)
    _pools(2, _window(2, _padding))
    _pools(3, _window(3, _padding))
    _patches(_padding, dilated=False)
    _patches(_padding, dilated=True)
    _volume_patches(_padding)
    _other_convolutions(_padding)

_EXPLICIT = _window(2, "EXPLICIT")
sketch(
    "MaxPool",
    f"float[n, i0, i1, c], [1, k0, k1, 1], {_EXPLICIT.strides}, {_EXPLICIT.padding}",
    f"[n, {_EXPLICIT.made}, c]",
    _EXPLICIT.where,
)
_MIRRORED = '[[0, 0], [p, q], [r, t], [0, 0]], float[a, b, c, o], "<REFLECT|SYMMETRIC>", '
_MIRRORED += '[1, s, s, 1], "VALID"'
_SLID = "[n, (h + p + q - a) // s + 1, (w + r + t - b) // s + 1, o]"
_FITS = ["0 <= p < h", "0 <= q < h", "0 <= r < w", "0 <= t < w", "s > 0"]
_FITS += ["h + p + q >= a", "w + r + t >= b"]
sketch("FusedPadConv2D", f"float[n, h, w, c], {_MIRRORED}", _SLID, _FITS)
sketch("FusedResizeAndPadConv2D", f"float[n, i, j, c], [h, w], {_MIRRORED}", _SLID, _FITS)

sketch("LRN", "float[*x]", "[*x]", x=[4])
sketch("LRNGrad", "float[*x], float[*x], float[*x]", "[*x]", x=[4])
_LOCAL = "depth_radius=r, bias=2.0, alpha=0.5, beta=0.75"
sketch("LRN", f"float[*x], {_LOCAL}", "[*x]", "r >= 0", x=[4])
sketch("LRNGrad", f"float[*x], float[*x], float[*x], {_LOCAL}", "[*x]", "r >= 0", x=[4])
# The boundaries of the pooled cells. These may be any within the image.
_CELLS = "long[p + 1] @ integers(0, h), long[q + 1] @ integers(0, w)"
sketch(
    "FractionalAvgPoolGrad",
    f"[n, h, w, c], float[n, p, q, c], {_CELLS}<|, overlapping=True>",
    "[n, h, w, c]",
    ["h > 0", "w > 0"],
)
