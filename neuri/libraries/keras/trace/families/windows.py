"""Convolution, pooling, padding, cropping and resampling."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product as combinations_of

from neuri.libraries.keras.adapter.space import spatial_axes
from neuri.libraries.keras.trace.families.sketch import FORMATS, Sketch, family, laid_out, tupled
from neuri.rules.templates import Shape, names, not_negative, positive, product

_PADDINGS: tuple[dict[str, str], ...] = ({}, {"padding": '"same"'})
# The solver limits only inputs and outputs, so a kernel's size needs a limit of its own.
_LARGEST_WINDOW = 1024


def _resized(
    keywords: Mapping[str, str],
    size: Sequence[str],
    requires: Sequence[str] = (),
    examples: Sequence[Mapping[str, int]] = ({},),
    channels: str = "c",
) -> Sketch:
    """A layer from the extents `i0`, `i1`, … and `c` to `size` and `channels`."""
    before = ("n", *laid_out(keywords, "c", names("i", len(size))))
    after = ("n", *laid_out(keywords, channels, size))
    return Sketch(keywords, {"x": before}, [after], requires, examples)


def _slid(spans: Sequence[str], padded: bool) -> tuple[Shape, list[str]]:
    """The extents that windows of these spans leave at strides `s0`, …, and when they fit."""
    axes = list(zip(names("i", len(spans)), spans, names("s", len(spans)), strict=True))
    small = [f"{product(f'({span})' for span in spans)} <= {_LARGEST_WINDOW}"]
    if padded:
        return tuple(f"({i} - 1) // {s} + 1" for i, _, s in axes), small
    fits = [f"{span} <= {i}" for i, span, _ in axes]
    return tuple(f"({i} - ({span})) // {s} + 1" for i, span, s in axes), fits + small


def _spans(axes: int) -> list[str]:
    return [f"(k{axis} - 1) * d{axis} + 1" for axis in range(axes)]


def convolved(axes: int, choices: Mapping[str, str], channels: str, **counts: str) -> Sketch:
    """`counts` are the layer's other positive integers, by keyword."""
    kernel, strides, dilation = (names(stem, axes) for stem in "ksd")
    keywords = {"kernel_size": tupled(kernel), "strides": tupled(strides)}
    keywords |= {"dilation_rate": tupled(dilation), **counts, **choices}
    size, fits = _slid(_spans(axes), "padding" in choices)
    requires = [
        *positive((*kernel, *strides, *dilation, *counts.values())),
        f"{product(strides)} == 1 or {product(dilation)} == 1",
        *fits,
    ]
    plain = dict.fromkeys((*strides, *dilation, *counts.values()), 1) | dict.fromkeys(kernel, 2)
    plain |= dict.fromkeys(names("i", axes), 4) | {"f": 2}
    examples = [plain, plain | dict.fromkeys(strides, 2), plain | dict.fromkeys(dilation, 2)]
    return _resized(keywords, size, requires, examples, channels)


def window_choices() -> list[dict[str, str]]:
    return [padding | layout for padding, layout in combinations_of(_PADDINGS, FORMATS)]


@family("Conv#D")
def convolution(name: str) -> Iterator[Sketch]:
    causal = [{"padding": '"causal"'} | layout for layout in FORMATS if name == "Conv1D"]
    for choices in window_choices() + causal:
        sketch = convolved(spatial_axes(name), choices, "f", filters="f", groups="g")
        grouped = [{**sketch.examples[0], "g": g, "f": g, "c": g} for g in (2, 3, 4, 5)]
        yield replace(
            sketch,
            requires=[*sketch.requires, "c % g == 0", "f % g == 0"],
            examples=[*sketch.examples, *grouped],
        )


@family("DepthwiseConv1D DepthwiseConv2D SeparableConv1D SeparableConv2D")
def depthwise_convolution(name: str) -> Iterator[Sketch]:
    channels, counts = ("f", {"filters": "f"}) if "Separable" in name else ("c * m", {})
    for choices in window_choices():
        yield convolved(spatial_axes(name), choices, channels, depth_multiplier="m", **counts)


@family("Conv#DTranspose")
def transposed_convolution(name: str) -> Iterator[Sketch]:
    axes = spatial_axes(name)
    extra, small = names("p", axes), _slid(_spans(axes), True)[1]
    each = list(zip(names("i", axes), _spans(axes), names("s", axes), extra, strict=True))
    for choices in window_choices():
        # The constraints of a padded convolution, since any input is large enough.
        base = convolved(axes, choices | _PADDINGS[1], "f", filters="f")
        keywords = {k: v for k, v in base.keywords.items() if k != "padding"} | choices
        requires, same = [*base.requires, *small], "padding" in choices
        size = [f"{i} * {s}" + f" + max({span} - {s}, 0)" * (not same) for i, span, s, _ in each]
        yield _resized(keywords, size, requires, base.examples, "f")
        size = [
            f"({i} - 1) * {s} + {p} + " + (f"({span}) % 2" if same else span)
            for i, span, s, p in each
        ]
        requires = [*requires, *not_negative(extra), *(f"{p} < {s}" for _, _, s, p in each)]
        requires += [f"{extent} > 0" for extent in size]
        examples = [*base.examples, {**base.examples[1], **dict.fromkeys(extra, 1)}]
        yield _resized(keywords | {"output_padding": tupled(extra)}, size, requires, examples, "f")


@family("MaxPooling#D AveragePooling#D")
def pooling(name: str) -> Iterator[Sketch]:
    window, strides, size = (names(stem, spatial_axes(name)) for stem in "ksi")
    example = dict.fromkeys((*window, *strides), 2) | dict.fromkeys(size, 4)
    for choices in window_choices():
        keywords = {"pool_size": tupled(window), "strides": tupled(strides), **choices}
        left, fits = _slid(window, "padding" in choices)
        examples = [example, example | dict.fromkeys(strides, 1)]
        yield _resized(keywords, left, positive((*window, *strides)) + fits, examples)


@family("GlobalMaxPooling#D GlobalAveragePooling#D")
def global_pooling(name: str) -> Iterator[Sketch]:
    for layout in FORMATS:
        kept = _resized(layout | {"keepdims": "True"}, ("1",) * spatial_axes(name))
        yield replace(kept, keywords=layout, yields=[("n", "c")])
        yield kept


@family("AdaptiveMaxPooling#D AdaptiveAveragePooling#D")
def adaptive_pooling(name: str) -> Iterator[Sketch]:
    wanted = names("o", spatial_axes(name))
    requires = positive(wanted) + [f"o{axis} <= i{axis}" for axis in range(len(wanted))]
    for layout in FORMATS:
        keywords = layout | {"output_size": tupled(wanted)}
        yield _resized(keywords, wanted, requires, [dict.fromkeys(wanted, 2)])


@family("Cropping#D ZeroPadding#D")
def edges(name: str) -> Iterator[Sketch]:
    axes = spatial_axes(name)
    keyword, sign = ("cropping", "-") if "Cropping" in name else ("padding", "+")
    pairs = [tupled((f"a{axis}", f"b{axis}")) for axis in range(axes)]
    size = [f"i{axis} {sign} a{axis} {sign} b{axis}" for axis in range(axes)]
    requires = not_negative(names("a", axes) + names("b", axes))
    requires += [f"{extent} > 0" for extent in size if sign == "-"]
    for layout in FORMATS[: 1 + ("Cropping1D" not in name)]:
        keywords = layout | {keyword: tupled(pairs) if axes > 1 else pairs[0]}
        examples = [dict.fromkeys(names(stem, axes), 1) for stem in "ab"]
        yield _resized(keywords, size, requires, examples)


@family("UpSampling#D")
def upsampling(name: str) -> Iterator[Sketch]:
    factors = names("u", spatial_axes(name))
    size = [f"i{axis} * {factor}" for axis, factor in enumerate(factors)]
    for layout in FORMATS[: 1 + (len(factors) > 1)]:
        keywords = layout | {"size": tupled(factors) if len(factors) > 1 else factors[0]}
        yield _resized(keywords, size, positive(factors), [dict.fromkeys(factors, 2)])
