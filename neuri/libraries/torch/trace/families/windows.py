"""Convolution, pooling, padding and resampling."""

from collections.abc import Iterable, Iterator
from itertools import product as combinations_of

from neuri.libraries.torch.trace.families.registry import family
from neuri.rules.spec import Real, RuleSpec
from neuri.rules.templates import RANKS, Shape, listed, names, not_negative, positive, template

_LEADING = (("n",), ())  # With and without a batch axis.
_DOUBLING = {"p": Real(2.0, 2.0, 2.0)}
_NEUTRAL = {"stride": "1", "padding": "0", "dilation": "1", "output_padding": "0", "groups": "1"}


def _spatial_rank(api: str) -> int:
    return int(api[-2])


class _Window:
    """A window's arguments, from a form such as `kernel stride= True`.

    There `kernel` is given by position, `stride` by keyword, and `True` as it stands.
    """

    def __init__(self, form: str, rank: int, as_lists: bool) -> None:
        self.values = {name: (value,) * rank for name, value in _NEUTRAL.items()}
        self.example: dict[str, int] = {}
        parts = []
        for word in form.split():
            name = word.removesuffix("=")
            if name not in (*_NEUTRAL, "kernel"):
                parts.append(word)
                continue
            many = as_lists and name != "groups"
            self.values[name] = names(name, rank) if many else (name,) * rank
            self.example |= dict.fromkeys(self.values[name], int(_NEUTRAL.get(name, "2")))
            text = listed(self.values[name]) if many else name
            parts.append(f"{word}{text}" if word != name else text)
        self.arguments = "".join(f", {part}" for part in parts)
        self.requires = positive((*self["stride"], *self["dilation"], *self["groups"]))
        self.requires += not_negative((*self["padding"], *self["output_padding"]))

    def __getitem__(self, name: str) -> Shape:
        return self.values[name]

    def slack(self, extent: str, kernel: str, axis: int) -> str:
        """How far the window can slide."""
        padding, dilation = self["padding"][axis], self["dilation"][axis]
        padded = extent if padding == "0" else f"{extent} + 2 * {padding}"
        span = kernel if dilation == "1" else f"{dilation} * ({kernel} - 1) - 1"
        return f"{padded} - {span}"


def _windows(forms: Iterable[str], rank: int) -> Iterator[_Window]:
    for form in forms:
        single, lists = _Window(form, rank, False), _Window(form, rank, True)
        yield from (single, lists) if single.arguments != lists.arguments else (single,)


@family("F.conv#d")
def convolution(api: str) -> Iterator[RuleSpec]:
    rank = _spatial_rank(api)
    options = ["", "stride=", "padding=", "dilation=", "groups=", "stride= padding="]
    options += ["padding= groups=", "stride= padding= dilation= groups="]
    forms = tuple(f"{bias} {option}" for bias in ("", "bias") for option in options)
    forms += tuple(f"{bias} stride padding dilation groups" for bias in ("bias", "None"))
    size, kernel = names("i", rank), names("k", rank)
    for window, batch in combinations_of(_windows(forms, rank), _LEADING):
        grouped = window["groups"][0] != "1"
        slack = [window.slack(size[axis], kernel[axis], axis) for axis in range(rank)]
        steps = zip(slack, window["stride"], strict=True)
        out = [f"{room} + 1" if step == "1" else f"({room}) // {step} + 1" for room, step in steps]
        tensors = {"x": (*batch, "c", *size), "weight": ("o", "g" if grouped else "c", *kernel)}
        requires = window.requires + positive(("c", "o", *size, *kernel))
        requires += [f"{room} >= 0" for room in slack]
        requires += ["c == g * groups", "o % groups == 0"] * grouped
        call, yields = f"{api}(x, weight{window.arguments})", [(*batch, "o", *out)]
        example = window.example | dict.fromkeys(size, 6)
        yield template(call, {**tensors, "bias": ("o",)}, yields, requires, example)


@family("F.conv_transpose#d")
def transposed_convolution(api: str) -> Iterator[RuleSpec]:
    rank = _spatial_rank(api)
    options = ("", "stride=", "stride= padding=", "stride= padding= output_padding=")
    forms = tuple(f"{bias} {option}" for bias in ("", "bias") for option in options)
    forms += ("bias stride padding output_padding groups dilation",)
    size, kernel = names("i", rank), names("k", rank)
    for window, batch in combinations_of(_windows(forms, rank), _LEADING):
        grouped = window["groups"][0] != "1"
        settings = (window[name] for name in ("stride", "padding", "output_padding", "dilation"))
        out, requires = [], window.requires + positive(("c", "g", *size, *kernel))
        for i, k, stride, padding, extra, dilation in zip(size, kernel, *settings, strict=True):
            out.append(
                f"({i} - 1) * {stride} - 2 * {padding} + {dilation} * ({k} - 1) + {extra} + 1"
            )
            requires += [f"{out[-1]} > 0"] + [f"{extra} < max({stride}, {dilation})"] * (
                extra != "0"
            )
        requires += ["o == g * groups", "c % groups == 0"] * grouped
        channels = "o" if grouped else "g"
        tensors = {"x": (*batch, "c", *size), "weight": ("c", "g", *kernel), "bias": (channels,)}
        call, yields = f"{api}(x, weight{window.arguments})", [(*batch, channels, *out)]
        yield template(call, tensors, yields, requires, window.example)


@family("F.max_pool#d F.avg_pool#d")
def pooling(api: str) -> Iterator[RuleSpec]:
    rank, size = _spatial_rank(api), names("i", _spatial_rank(api))
    forms = ["kernel", "kernel stride", "kernel stride=", "kernel stride= padding="]
    full = "kernel stride padding dilation" if "max" in api else "kernel stride padding"
    forms += ["kernel stride padding", f"{full} False", f"{full} True"]
    forms += ["kernel stride= padding= ceil_mode=True"]
    for window, batch in combinations_of(_windows(forms, rank), _LEADING):
        kernel = window["kernel"]
        stride = window["stride"] if "stride" in window.arguments else kernel
        out, requires = [], window.requires + positive(("c", *size, *kernel))
        for axis, (i, k, step) in enumerate(zip(size, kernel, stride, strict=True)):
            room, padding = window.slack(i, k, axis), window["padding"][axis]
            last = f"({room}) // {step}"
            if "True" in window.arguments:  # The last window must start inside the input.
                last = f"min({room} + {step} - 1, {i} + {padding} - 1) // {step}"
            out.append(f"{last} + 1")
            requires += [f"{last} >= 0"] + [f"2 * {padding} <= {k}"] * (padding != "0")
            requires += [f"{k} <= {i}"] * api.endswith("avg_pool3d")
        call, tensors = f"{api}(x{window.arguments})", {"x": (*batch, "c", *size)}
        example = window.example | dict.fromkeys(size, 6)
        yield template(call, tensors, [(*batch, "c", *out)], requires, example)


@family("F.adaptive_avg_pool#d F.adaptive_max_pool#d")
def adaptive_pooling(api: str) -> Iterator[RuleSpec]:
    rank = _spatial_rank(api)
    size, wanted = names("i", rank), names("s", rank)
    for (text, out), batch in combinations_of(
        ((listed(wanted), wanted), ("s", ("s",) * rank)), _LEADING
    ):
        tensors, requires = {"x": (*batch, "c", *size)}, positive(("c", *size, *out))
        example = dict.fromkeys(out, 2)
        yield template(f"{api}(x, {text})", tensors, [(*batch, "c", *out)], requires, example)


@family("F.unfold")
def sliding_blocks(api: str) -> Iterator[RuleSpec]:
    forms = ("kernel", "kernel dilation padding stride", "kernel dilation= padding= stride=")
    for window, batch in combinations_of(_windows(forms, 2), _LEADING):
        high, wide = window["kernel"]
        slack = [window.slack("h", high, 0), window.slack("w", wide, 1)]
        steps = zip(slack, window["stride"], strict=True)
        blocks = " * ".join(f"(({room}) // {step} + 1)" for room, step in steps)
        requires = window.requires + positive(("c", "h", "w", high, wide))
        requires += [f"{room} >= 0" for room in slack]
        call, yields = f"{api}(x{window.arguments})", [(*batch, f"c * {high} * {wide}", blocks)]
        yield template(call, {"x": (*batch, *"chw")}, yields, requires, window.example)


@family("F.pad")
def padding(api: str) -> Iterator[RuleSpec]:
    modes = {"": "", ", value=p": "", ', "constant", p': ""}
    modes |= {f', mode="{mode}"': mode for mode in ("reflect", "replicate", "circular")}
    for (option, mode), rank, count in combinations_of(modes.items(), RANKS, RANKS):
        if count > rank or (mode and not (1 <= count <= 3 and 1 <= rank - count <= 2)):
            continue
        x, amounts = names("x", rank), names("a", 2 * count)
        out, requires = list(x), positive(x[-count - 1 :]) if mode else []
        for axis in range(count):
            extent, before, after = x[-1 - axis], amounts[2 * axis], amounts[2 * axis + 1]
            out[-1 - axis] = f"{extent} + {before} + {after}"
            # Cropping comes first, and cannot take more than there is.
            requires.append(f"{extent} + min({before}, 0) + min({after}, 0) >= {int(bool(mode))}")
            if mode in ("reflect", "circular"):
                limit = f"{extent} + min({before}, 0) + min({after}, 0)"
                requires.append(
                    f"max({before}, {after}) {'<' if mode == 'reflect' else '<='} {limit}"
                )
        call, example = f"{api}(x, {listed(amounts)}{option})", dict.fromkeys(amounts, 1)
        yield template(call, {"x": x}, [out], requires, example, {"p": 0.5})


@family("F.interpolate")
def resampling(api: str) -> Iterator[RuleSpec]:
    for rank, smooth in enumerate((["linear"], ["bilinear", "bicubic"], ["trilinear"]), 1):
        size, wanted = names("i", rank), names("s", rank)
        options = ["", *(f', mode="{mode}"' for mode in ("nearest", "nearest-exact", "area"))]
        options += [f', mode="{m}", align_corners={c}' for m in smooth for c in (True, False)]
        tensors, requires = {"x": ("n", "c", *size)}, positive(("c", *size))
        for option in options:
            call, yields = f"{api}(x, size={listed(wanted)}{option})", [("n", "c", *wanted)]
            example = dict.fromkeys(wanted, 4)
            yield template(call, tensors, yields, requires + positive(wanted), example)
            call, doubled = f"{api}(x, scale_factor=p{option})", [f"2 * {i}" for i in size]
            yield template(call, tensors, [("n", "c", *doubled)], requires, reals=_DOUBLING)
