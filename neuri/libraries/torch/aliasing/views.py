"""Statements that give a view of a tensor, or that may or may not copy it."""

import math
from collections.abc import Callable
from typing import TypeAlias

from neuri.graph.program import Argument, DType, Name
from neuri.libraries.common import recipes
from neuri.libraries.torch.aliasing import operands
from neuri.libraries.torch.aliasing.builder import Builder, Value
from neuri.libraries.torch.aliasing.operands import axis, need, position, two_axes

Statement: TypeAlias = Callable[[Builder, Value], Value]

# The dtypes as which a tensor's bytes may be seen.
_REINTERPRETED = {
    "float16": ("int16",),
    "float32": ("int32", "int32", "float32", "complex64"),
    "float64": ("int64",),
    "complex64": ("float32",),
    "int16": ("int8", "int32"),
    "int32": ("int16", "uint8", "int64", "int32"),
    "int64": ("int32", "int16", "uint8"),
    "int8": ("uint8",),
}


def one_of(b: Builder, names: str, *args: Argument) -> Value:
    """Calls one of several methods that take the same arguments."""
    return b.method(b.random.choice(names.split()), *args)


def _index(b: Builder, x: Value) -> Value:
    return b.method("__getitem__", x, operands.subscript(b, x))


def _select(b: Builder, x: Value) -> Value:
    dim = axis(b, x)
    return b.method("select", x, dim, position(b, x.shape[dim]))


def _narrow(b: Builder, x: Value) -> Value:
    dim = axis(b, x)
    length = b.random.randint(1, x.shape[dim])
    return b.method("narrow", x, dim, b.random.randint(0, x.shape[dim] - length), length)


def _transpose(b: Builder, x: Value) -> Value:
    first, second = two_axes(b, x)
    if b.random.random() < 0.4:
        return one_of(b, "t t T mT H mH adjoint" if len(x.shape) == 2 else "mT mH adjoint", x)
    return one_of(b, "transpose transpose swapaxes swapdims movedim moveaxis", x, first, second)


def _permute(b: Builder, x: Value) -> Value:
    need(len(x.shape) > 1)
    return b.method("permute", x, b.random.sample(range(len(x.shape)), len(x.shape)))


def _reshape(b: Builder, x: Value) -> Value:
    if b.random.random() < 0.12:
        other = b.pick(lambda each: each.tensor.numel() == x.tensor.numel())
        return one_of(b, "view_as reshape_as", x, other)
    return one_of(b, "view view reshape", x, operands.other_shape(b, x))


def _flatten(b: Builder, x: Value) -> Value:
    if len(x.shape) > 2 and b.random.random() < 0.6:
        return b.method("flatten", x, *sorted(two_axes(b, x)))
    return one_of(b, "flatten ravel", x)


def _unflatten(b: Builder, x: Value) -> Value:
    dim = axis(b, x)
    need(len(x.shape) < 4)
    return b.method("unflatten", x, dim, operands.factors(b.random, x.shape[dim], 2))


def _squeeze(b: Builder, x: Value) -> Value:
    if 1 in x.shape or b.random.random() < 0.15:
        dims = [axis(b, x)] if x.shape and b.random.random() < 0.5 else []
        return b.method("squeeze", x, *dims)
    if b.random.random() < 0.15:
        return b.function(f"atleast_{b.random.randint(1, 3)}d", x)
    return b.method("unsqueeze", x, b.random.randint(-1, len(x.shape)))


def _expand(b: Builder, x: Value) -> Value:
    shape = [b.random.choice((n, -1)) if n > 1 else b.random.randint(1, 3) for n in x.shape]
    shape[:0] = b.random.choice(([], [], [1], [2], [3]))
    return one_of(b, "expand expand broadcast_to", x, shape)


def _diagonal(b: Builder, x: Value) -> Value:
    return b.method("diagonal", x, b.random.choice((0, 0, 1, -1, 2)), *two_axes(b, x))


def _unfold(b: Builder, x: Value) -> Value:
    dim = axis(b, x)
    size = b.random.randint(1, min(x.shape[dim], 4))
    return b.method("unfold", x, dim, size, b.random.choice((size, size, size + 1, 1)))


def strided_part(b: Builder, x: Value) -> list[Argument]:
    """The shape, strides and perhaps offset of some elements of a contiguous tensor."""
    need(x.tensor.is_contiguous())
    count, random = x.tensor.numel(), b.random
    whole = operands.factors(random, count)
    axes = list(zip(whole, recipes.row_major(whole), strict=True))
    random.shuffle(axes)
    shape, strides = [random.randint(1 + (n > 2), n) for n, _ in axes], [each for _, each in axes]
    room = count - 1 - sum((n - 1) * step for n, step in zip(shape, strides, strict=True))
    offset = x.tensor.storage_offset() + random.randint(0, room)
    return [shape, strides, offset] if random.random() < 0.6 else [shape, strides]


def _as_strided(b: Builder, x: Value) -> Value:
    return b.method("as_strided", x, *strided_part(b, x))


def _split(b: Builder, x: Value) -> Value:
    dim, random = axis(b, x), b.random
    need((extent := x.shape[dim]) > 1)
    cut = random.randint(1, extent - 1)
    options: list[tuple[Argument, ...]] = [
        ("split", max(cut, math.ceil(extent / 4)), dim),
        (random.choice(("split", "split_with_sizes")), [cut, extent - cut], dim),
        ("chunk", random.randint(2, 3), dim),
        ("tensor_split", random.choice((2, [cut])), dim),
        (random.choice(("hsplit", "vsplit", "dsplit")), [cut]),
        *[("unbind", dim)] * 2 * (extent <= 6),
    ]
    name, *args = random.choice(options)
    return b.method(name, x, *args)


def _detach(b: Builder, x: Value) -> Value:
    return b.method("detach", x)


def _as_dtype(b: Builder, x: Value) -> Value:
    need(x.dtype in _REINTERPRETED and not x.tensor.requires_grad)
    return b.method("view", x, DType(b.random.choice(_REINTERPRETED[x.dtype])))


def _complex_part(b: Builder, x: Value) -> Value:
    if not x.tensor.is_complex():
        need(x.dtype in ("float32", "float64") and x.shape[-1:] == (2,))
        return b.function("view_as_complex", x)
    if b.random.random() < 0.3:
        return b.function("view_as_real", x)
    return one_of(b, "real real imag imag conj", x)


def _may_copy(b: Builder, x: Value) -> Value:
    """Eager mode returns the operand itself for some of these, and a copy for the others."""
    same, dim = DType(x.dtype), axis(b, x) if x.shape else 0
    row_major = Name("torch.contiguous_format")
    options: list[Callable[[], Value]] = [
        lambda: b.method("contiguous", x),
        lambda: b.method("clone", x),
        lambda: b.method("clone", x, memory_format=row_major),
        lambda: b.method("to", x, same, **b.random.choice(({}, {"copy": True}))),
        lambda: b.method("type_as", x, b.pick(lambda each: each.dtype == x.dtype)),
        lambda: b.method("reshape", x, x.shape),
        lambda: one_of(b, "__mul__ __rmul__ __pow__ __floordiv__", x, 1),
        lambda: one_of(b, "__add__ __radd__ __sub__", x, 0),
        lambda: one_of(b, "positive conj resolve_conj resolve_neg conj_physical", x),
        lambda: b.function("nn.functional.pad", x, (0, 0)),
        lambda: b.function("cat", [x], dim),
        lambda: b.method("repeat", x, [1] * len(x.shape)),
        lambda: b.method("roll", x, 0, dim),
        lambda: b.method("sum_to_size", x, x.shape),
        lambda: b.function(
            b.random.choice(("alias_copy", "detach_copy", "t_copy", "squeeze_copy")), x
        ),
        lambda: b.function("view_copy", x, operands.other_shape(b, x)),
        lambda: one_of(b, "round floor ceil trunc", x),
    ]
    return b.random.choice(options)()


def _idle_dropout(b: Builder, x: Value) -> Value:
    return b.function("nn.functional.dropout", x, 0.5, training=False)


def _change_metadata(b: Builder, x: Value) -> Value:
    options: list[Callable[[], Value]] = [
        lambda: b.method("t_", x),
        lambda: one_of(b, "transpose_ transpose_ swapaxes_ swapdims_", x, *two_axes(b, x)),
        lambda: b.method("unsqueeze_", x, b.random.randint(-1, len(x.shape))),
        lambda: b.method("squeeze_", x),
        lambda: b.method("as_strided_", x, *strided_part(b, x)),
    ]
    return b.random.choice(options)()


# Each statement with its weight.
VIEWS: dict[Statement, float] = {
    _index: 5,
    _select: 1.5,
    _narrow: 1.5,
    _transpose: 3,
    _permute: 1,
    _reshape: 3,
    _flatten: 1,
    _unflatten: 0.7,
    _squeeze: 1.2,
    _expand: 1,
    _diagonal: 1.5,
    _unfold: 1,
    _as_strided: 1.2,
    _split: 2.5,
    _detach: 0.7,
    _as_dtype: 1,
    _complex_part: 12,  # It suits few tensors.
}
# AOTAutograd copies for an idle dropout, and so gets most writes near one wrong. It is kept rare.
NEAR_VIEWS: dict[Statement, float] = {_may_copy: 5, _idle_dropout: 0.08, _change_metadata: 1}
