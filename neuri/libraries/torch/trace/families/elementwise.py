"""Elementwise and broadcasting operators, and those that make a tensor."""

from collections.abc import Iterator
from itertools import product as combinations_of

from neuri.libraries.torch.trace.families.registry import family, last_word
from neuri.rules.spec import Real, RuleSpec
from neuri.rules.templates import (
    RANKS,
    REAL_LIMIT,
    broadcast,
    expands_to,
    listed,
    names,
    not_negative,
    shapes,
    template,
)

_REALS = {"p": 0.5, "q": 2.0}
_FITS_ANY_DTYPE = ["-100 <= n and n <= 100"]
# The ranks of two operands: equal, against a 0-d tensor, a vector or one axis fewer, and the rest.
_ALL_PAIRS = list(combinations_of(RANKS, RANKS))
_USUAL_PAIRS = [(a, b) for a, b in _ALL_PAIRS if a == b or min(a, b) < 2 or a == b + 1]

_ARITHMETIC = (
    "add sub mul div true_divide floor_divide remainder fmod pow float_power rsub eq ne lt le gt "
    "ge copysign xlogy bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift "
    "clamp_min clamp_max"
)
_OPERATORS = "add sub mul div truediv floordiv mod pow and or xor lshift rshift"
_REFLECTED = " ".join(f"Tensor.__r{name}__" for name in _OPERATORS.split())
_POLYNOMIALS = " ".join(
    f"special.{name}"
    for name in (
        *(f"{shifted}chebyshev_polynomial_{k}" for shifted in ("", "shifted_") for k in "tuvw"),
        *("hermite_polynomial_h", "hermite_polynomial_he"),
        *("laguerre_polynomial_l", "legendre_polynomial_p"),
    )
)
_DIVISIONS = "floor_divide remainder fmod"
# Further arguments after the tensor, by the last word of the API.
_OPTIONS = {
    "clone": ("memory_format=torch.contiguous_format", "memory_format=torch.channels_last"),
    "contiguous": ("memory_format=torch.channels_last", "memory_format=torch.channels_last_3d"),
    "gelu": ('approximate="tanh"', 'approximate="none"'),
    "elu": ("p", "alpha=p"),
    "celu": ("p", "alpha=p"),
    "leaky_relu": ("p", "negative_slope=p"),
    "hardtanh": ("p, q",),
    "softplus": ("p, q",),
    "softshrink": ("p",),
    "hardshrink": ("p",),
    "logit": ("eps=p",),
    "nan_to_num": ("p, q",),
    "dropout": ("p", "p, True", "p, False", "p=p, training=True", "p=p, training=False"),
    **{f"{name}_like": ("dtype=d",) for name in ("zeros", "ones", "empty", "rand", "randn")},
}


@family(
    "abs acos acosh asin asinh atan atanh bitwise_not ceil positive conj conj_physical cos cosh "
    "deg2rad exp frac floor i0 log1p imag log log10 log2 logical_not neg rad2deg real round sin "
    "sinc sinh sign sgn signbit tan tanh trunc exp2 expm1 nan_to_num reciprocal rsqrt sqrt square "
    "angle isfinite isinf isposinf isneginf isreal isnan sigmoid digamma erf erfc erfinv lgamma "
    "logit clone detach resolve_conj resolve_neg zero_ zeros_like ones_like empty_like rand_like "
    "randn_like F.relu F.elu F.celu F.selu F.silu F.gelu F.mish F.relu6 F.leaky_relu F.hardswish "
    "F.hardsigmoid F.logsigmoid F.softsign F.tanhshrink F.softshrink F.hardshrink F.hardtanh "
    "F.softplus F.dropout Tensor.contiguous Tensor.bfloat16 Tensor.bool Tensor.byte Tensor.char "
    "Tensor.double Tensor.float Tensor.half Tensor.int Tensor.long Tensor.short Tensor.cdouble "
    "Tensor.cfloat Tensor.chalf special.i0e special.i1 special.i1e special.ndtr special.entr "
    "special.ndtri special.log_ndtr special.erfcx special.airy_ai special.bessel_j0 "
    "special.bessel_j1 special.bessel_y0 special.bessel_y1 special.modified_bessel_i0 "
    "special.modified_bessel_i1 special.modified_bessel_k0 special.modified_bessel_k1 "
    "special.scaled_modified_bessel_k0 special.scaled_modified_bessel_k1 "
    "special.spherical_bessel_j0"
)
def unary(api: str) -> Iterator[RuleSpec]:
    for option in ("", *_OPTIONS.get(last_word(api), ())):
        yield from _same_shape(f"{api}(x{', ' * bool(option)}{option})")


def _same_shape(
    call: str, requires: list[str] | None = None, reals: dict[str, float | Real] | None = None
) -> Iterator[RuleSpec]:
    for x in shapes():
        options = {**_REALS, **(reals or {})}
        yield template(call, {"x": x}, [x], requires or (), {"n": 2}, options, {"d": "float32"})


@family("Tensor.to")
def cast(api: str) -> Iterator[RuleSpec]:
    yield from _same_shape(f"{api}(x, d)")


@family("fill full_like")
def filled(api: str) -> Iterator[RuleSpec]:
    for option in ("", ", dtype=d") if api.endswith("like") else ("",):
        yield from _same_shape(f"{api}(x, n{option})", _FITS_ANY_DTYPE)
        yield from _same_shape(f"{api}(x, p{option})")
        # An unsigned dtype takes no negative float.
        yield from _same_shape(f"{api}(x, p{option})", reals={"p": Real(0.0, 0.5, REAL_LIMIT)})


@family("clamp")
def clamped(api: str) -> Iterator[RuleSpec]:
    for bounds in ("p", "p, q", "min=p", "max=p", "min=p, max=q"):
        yield from _same_shape(f"{api}(x, {bounds})")
    for bound in ("min=n", "max=n"):
        yield from _same_shape(f"{api}(x, {bound})", _FITS_ANY_DTYPE)


@family(f"{_ARITHMETIC} {_REFLECTED} special.xlog1py special.zeta")
def with_scalar(api: str) -> Iterator[RuleSpec]:
    yield from _same_shape(f"{api}(x, p)")
    yield from _same_shape(f"{api}(x, n)", _FITS_ANY_DTYPE)
    if last_word(api) in (*_DIVISIONS.split(), "pow"):
        yield from _same_shape(f"{api}(x, n)", ["0 < n and n <= 100"])  # For integer dtypes.


def _broadcasting(
    call: str, ranks: list[tuple[int, ...]], first: str = "float32"
) -> Iterator[RuleSpec]:
    for each in ranks:
        tensors = {name: names(name, rank) for name, rank in zip("xyz", each, strict=False)}
        shape, requires = broadcast(*tensors.values())
        yield template(call, tensors, [shape], requires, reals=_REALS, dtypes={"x": first})


@family(f"{_ARITHMETIC} maximum minimum logical_and logical_or logical_xor")
def common_binary(api: str) -> Iterator[RuleSpec]:
    yield from _broadcasting(f"{api}(x, y)", [*_ALL_PAIRS])


@family(
    "atan2 complex fmax fmin ldexp logaddexp logaddexp2 max min heaviside lcm gcd isclose "
    f"nextafter igamma igammac polar hypot special.xlog1py special.zeta {_POLYNOMIALS} {_REFLECTED}"
)
def binary(api: str) -> Iterator[RuleSpec]:
    yield from _broadcasting(f"{api}(x, y)", [*_USUAL_PAIRS])


@family("add sub div lerp")
def binary_with_option(api: str) -> Iterator[RuleSpec]:
    options = {"div": ['rounding_mode="floor"', 'rounding_mode="trunc"'], "lerp": ["p"]}
    for option in options.get(last_word(api), ["alpha=p"]):
        yield from _broadcasting(f"{api}(x, y, {option})", [*_USUAL_PAIRS])


@family(f"{_DIVISIONS} div")
def integer_division(api: str) -> Iterator[RuleSpec]:
    for mode in ("floor", "trunc") if last_word(api) == "div" else ("",):
        call = f'{api}(x, y, rounding_mode="{mode}")' if mode else f"{api}(x, y)"
        for rank in RANKS:
            x, dtypes = names("x", rank), {"x": "int64", "y": "int64"}
            needs = {"y": "integers(1, 9)"}
            yield template(call, {"x": x, "y": x}, [x], dtypes=dtypes, needs=needs)


@family("where lerp addcmul addcdiv clamp")
def ternary(api: str) -> Iterator[RuleSpec]:
    triples = ((a, b, c) for a in RANKS for b, c in ((a, a), (a, 0), (0, a), (0, 0), (a, 1)))
    ranks: list[tuple[int, ...]] = [*dict.fromkeys(triples), *((a - 1, a, a) for a in RANKS[1:])]
    first = "bool" if last_word(api) == "where" else "float32"
    yield from _broadcasting(f"{api}(x, y, z)", ranks, first)
    if last_word(api).startswith("addc"):
        yield from _broadcasting(f"{api}(x, y, z, value=p)", ranks)
    if first == "bool":
        for call in (f"{api}(x, y, p)", f"{api}(x, p, y)"):
            yield from _broadcasting(call, [*_USUAL_PAIRS], first)


@family("masked_fill")
def masked_fill(api: str) -> Iterator[RuleSpec]:
    for value, (a, b) in combinations_of(("p", "-inf"), _ALL_PAIRS):
        if b <= a:
            x, mask = names("x", a), names("m", b)
            call, tensors = f"{api}(x, mask, {value})", {"x": x, "mask": mask}
            yield template(call, tensors, [x], expands_to(mask, x), {}, _REALS, {"mask": "bool"})


@family("Tensor.copy_")
def copy(api: str) -> Iterator[RuleSpec]:
    for a, b in _ALL_PAIRS:
        if b <= a:
            x, y = names("x", a), names("y", b)
            yield template(f"{api}(x, y)", {"x": x, "y": y}, [x], expands_to(y, x))


@family("zeros ones empty rand randn full")
def factory(api: str) -> Iterator[RuleSpec]:
    values = (", n", ", p") if last_word(api) == "full" else ("",)
    for value, option, rank in combinations_of(values, ("", ", dtype=d"), RANKS):
        size = names("s", rank)
        call, example = f"{api}({listed(size)}{value}{option})", dict.fromkeys((*size, "n"), 2)
        requires = not_negative(size) + _FITS_ANY_DTYPE * (value == ", n")
        yield template(call, {}, [size], requires, example, _REALS, {"d": "float32"})


@family("arange")
def arange(api: str) -> Iterator[RuleSpec]:
    example, dtypes = {"start": 1, "end": 6, "step": 2}, {"d": "float32"}
    for option in ("", ", dtype=d"):
        call = f"{api}({{}}{option})".format
        yield template(call("end"), {}, [["end"]], ["end >= 0"], example, dtypes=dtypes)
        requires, length = ["start <= end"], "end - start"
        yield template(call("start, end"), {}, [[length]], requires, example, dtypes=dtypes)
        requires, length = ["start <= end", "step > 0"], "(end - start + step - 1) // step"
        yield template(call("start, end, step"), {}, [[length]], requires, example, dtypes=dtypes)
