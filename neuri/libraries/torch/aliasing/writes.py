"""Statements that write to a tensor, and those that read one into a new tensor."""

import math
from collections.abc import Callable

from neuri.graph.program import Argument, DType
from neuri.libraries.torch.aliasing import operands
from neuri.libraries.torch.aliasing.builder import Builder, Value
from neuri.libraries.torch.aliasing.operands import (
    axis,
    data_for,
    indices,
    like,
    mask,
    need,
    number,
    operand_for,
)
from neuri.libraries.torch.aliasing.views import Statement, one_of, strided_part

_CASTS = ("float32", "float64", "int32", "int64")
_INDEXED = """
    index_put index_put index_add index_copy index_fill scatter scatter scatter_add scatter_reduce
    masked_fill masked_fill masked_scatter put
"""
_WITH_OUT = "add add sub mul maximum neg abs cumsum sum cat where index_select"


def _with_extent(x: Value, dim: int, extent: int) -> tuple[int, ...]:
    shape = list(x.shape)
    shape[dim] = extent
    return tuple(shape)


def _arithmetic_in_place(b: Builder, x: Value) -> Value:
    other, draw = operand_for(b, x), b.random.random()
    if draw < 0.1:
        return b.method(b.random.choice(("add_", "sub_")), x, other, alpha=number(b))
    if draw < 0.17:
        return b.method("addcmul_", x, data_for(b, x), data_for(b, x), value=number(b))
    if draw < 0.3 and "int" in x.dtype:
        return one_of(
            b, "bitwise_and_ bitwise_or_ bitwise_xor_ __iand__ __ior__ __ixor__", x, other
        )
    return one_of(b, "add_ add_ add_ sub_ mul_ mul_ __iadd__ __isub__ __imul__", x, other)


def _unary_in_place(b: Builder, x: Value) -> Value:
    options: list[Callable[[], Value]] = [
        lambda: one_of(b, "neg_ neg_ abs_ relu_ sign_ square_", x),
        lambda: one_of(b, "neg_ abs_ relu_ logical_not_", x),
        lambda: one_of(b, "clamp_min_ clamp_max_ gt_ ne_", x, number(b)),
        lambda: b.method("clamp_", x, -2, b.random.randint(0, 5)),
        lambda: one_of(b, "remainder_ fmod_ floor_divide_", x, b.random.randint(2, 4)),
        lambda: one_of(b, "tril_ triu_", x, b.random.randint(-1, 1)),
        lambda: b.method("cumsum_", x, axis(b, x)),
        lambda: b.function("nn.functional.relu", x, inplace=True),
    ]
    return b.random.choice(options)()


def _copy(b: Builder, x: Value) -> Value:
    if b.random.random() < 0.1 and x.dtype in _CASTS:
        return b.method("copy_", x, like(b, x.shape, b.random.choice(_CASTS)))
    other = operand_for(b, x)
    return b.method("copy_", x, other if isinstance(other, Value) else data_for(b, x))


def _fill(b: Builder, x: Value) -> Value:
    draw = b.random.random()
    if draw < 0.35:
        return b.method("zero_", x)
    if draw < 0.45 and len(x.shape) == 2 and not x.is_view:
        return b.method("fill_diagonal_", x, number(b))
    return b.method("fill_", x, data_for(b, x, ()) if draw > 0.85 else number(b))


def _set_slice(b: Builder, x: Value) -> Value:
    index = operands.subscript(b, x)
    return b.method("__setitem__", x, index, operand_for(b, Value(x.tensor.detach()[index])))


def _set_chosen(b: Builder, x: Value) -> Value:
    if b.random.random() < 0.4:
        return b.method("__setitem__", x, mask(b, x), number(b))
    dim = axis(b, x) % len(x.shape)
    chosen = indices(b, x.shape[dim], negative=True)
    data = data_for(b, x, _with_extent(x, dim, chosen.shape[0]))
    index = (*[slice(None)] * dim, chosen) if dim else chosen
    return b.method("__setitem__", x, index, b.random.choice((data, data, number(b))))


def _indexed(b: Builder, x: Value, suffix: str) -> Value:
    """One of the operators that write at given places. With the suffix `_` it does so in place."""
    dim, random = axis(b, x), b.random
    name = random.choice(_INDEXED.split())
    adds = name in ("index_add", "scatter_add", "scatter_reduce")
    args: list[Argument]
    if name == "index_put":
        adds = random.random() < 0.4
        chosen = indices(b, x.shape[0], adds, negative=True)
        args = [(chosen,), data_for(b, x, _with_extent(x, 0, chosen.shape[0])), *[True] * adds]
    elif name == "index_fill":
        args = [dim, indices(b, x.shape[dim], repeats=True), number(b)]
    elif name.startswith("index"):
        chosen = indices(b, x.shape[dim], adds)
        args = [dim, chosen, data_for(b, x, _with_extent(x, dim, chosen.shape[0]))]
    elif name.startswith("scatter"):
        chosen = operands.indices_along(b, x, dim, adds)
        args = [
            dim,
            chosen,
            data_for(b, x, chosen.shape) if adds or random.random() < 0.6 else number(b),
        ]
        args += [random.choice(("sum", "amax", "amin"))] * (name == "scatter_reduce")
    elif name == "put":
        chosen = indices(b, math.prod(x.shape))
        args = [chosen, data_for(b, x, chosen.shape)]
    else:
        args = [mask(b, x), number(b) if name == "masked_fill" else data_for(b, x)]
    return b.method(name + suffix, x, *args)


def _indexed_in_place(b: Builder, x: Value) -> Value:
    return _indexed(b, x, "_")


def _out(b: Builder, x: Value) -> Value:
    name = b.random.choice(_WITH_OUT.split())
    args: list[Argument]
    if name == "sum":
        args = [data_for(b, x, (2, *x.shape)), 0]
    elif name == "cat":
        dim = axis(b, x)
        need(x.shape[dim] > 1)
        cut = b.random.randrange(1, x.shape[dim])
        args = [[data_for(b, x, _with_extent(x, dim, n)) for n in (cut, x.shape[dim] - cut)], dim]
    elif name == "index_select":
        dim = axis(b, x)
        chosen = indices(b, x.shape[dim], repeats=True)
        args = [data_for(b, x), dim, chosen]
        x = b.method("narrow", x, dim, 0, chosen.shape[0])
    elif name == "cumsum":
        args = [data_for(b, x), axis(b, x)]
    else:
        args = [mask(b, x)] if name == "where" else []
        args += [data_for(b, x) for _ in range(1 if name in ("neg", "abs") else 2)]
    return b.function(name, *args, out=x)


def _foreach(b: Builder, x: Value) -> Value:
    others = (b.pick(lambda each: each.dtype == x.dtype) for _ in range(b.random.randint(1, 3)))
    targets = list(dict.fromkeys([x, *others]))
    name = b.random.choice(("add", "add", "sub", "mul", "copy", "neg", "zero"))
    args: list[Argument] = []
    if name not in ("neg", "zero"):
        as_list = name == "copy" or b.random.random() < 0.5
        args = [[data_for(b, each) for each in targets] if as_list else number(b)]
    return b.function(f"_foreach_{name}_", targets, *args)


def _product_in_place(b: Builder, x: Value) -> Value:
    need(len(x.shape) in (1, 2))
    inner = b.random.randint(1, 4)
    pair = data_for(b, x, (x.shape[0], inner)), data_for(b, x, (inner, *x.shape[1:]))
    if b.random.random() < 0.4:
        return b.function("mm" if len(x.shape) == 2 else "mv", *pair, out=x)
    return b.method("addmm_" if len(x.shape) == 2 else "addmv_", x, *pair)


def _pointwise(b: Builder, x: Value) -> Value:
    draw = b.random.random()
    if draw < 0.2:
        return one_of(b, "__neg__ abs relu sign square", x)
    if draw < 0.3:
        return b.function("where", mask(b, x), x, like(b, x.shape, x.dtype))
    if draw < 0.38 and x.dtype in _CASTS:
        return b.method("to", x, DType(b.random.choice(_CASTS)))
    if draw < 0.45:
        return one_of(b, "maximum minimum", x, like(b, x.shape, x.dtype))
    other = like(b, x.shape, x.dtype) if b.random.random() < 0.55 else number(b)
    return one_of(b, "__add__ __add__ __sub__ __mul__", x, other)


def _snapshot(b: Builder, x: Value) -> Value:
    return b.method("clone", x)


def _like(b: Builder, x: Value) -> Value:
    name = b.random.choice(("zeros_like", "ones_like", "full_like"))
    return b.function(name, x, *[number(b)] * (name == "full_like"))


def _reduce(b: Builder, x: Value) -> Value:
    if b.random.random() < 0.25:
        return one_of(b, "sum sum amax amin", x)
    if b.random.random() < 0.2:
        return b.method("cumsum", x, axis(b, x))
    name = b.random.choice(("sum", "sum", "amax", "amin"))
    return b.method(name, x, axis(b, x), **b.random.choice(({}, {"keepdim": True})))


def _product(b: Builder, x: Value) -> Value:
    need(x.shape)
    return b.method("__matmul__", x, like(b, (x.shape[-1], b.random.randint(1, 4)), x.dtype))


def _rearrange(b: Builder, x: Value) -> Value:
    dim, random = axis(b, x), b.random
    options: list[Callable[[], Value]] = [
        lambda: b.function("cat", random.sample([x, like(b, x.shape, x.dtype)], 2), dim),
        lambda: b.function("stack", random.sample([x, like(b, x.shape, x.dtype)], 2), dim),
        lambda: b.function("nn.functional.pad", x, (random.randint(-1, 2), random.randint(-1, 2))),
        lambda: b.method("flip", x, dim),
        lambda: b.method("roll", x, random.randint(-2, 3), dim),
        lambda: b.method("repeat", x, [random.randint(1, 2) for _ in x.shape]),
        lambda: b.method("index_select", x, dim, indices(b, x.shape[dim], repeats=True)),
        lambda: b.method("__getitem__", x, indices(b, x.shape[0], repeats=True, negative=True)),
        lambda: b.method("gather", x, dim, operands.indices_along(b, x, dim, repeats=True)),
        lambda: one_of(b, "tril triu", x),
    ]
    return random.choice(options)()


def _scattered_copy(b: Builder, x: Value) -> Value:
    """A copy with one part replaced. A compiler likes to write that part in place instead."""
    dim, name = axis(b, x), b.random.choice(("slice", "slice", "select", "diagonal", "as_strided"))
    args: list[Argument]
    if name == "slice":
        start, stop, step = operands.span(b, x.shape[dim]).indices(x.shape[dim])
        args, shape = [dim, start, stop, step], _with_extent(x, dim, len(range(start, stop, step)))
    elif name == "as_strided":
        need(not x.tensor.storage_offset())
        args = strided_part(b, x)
        shape = tuple(args[0])
    else:
        position = operands.position(b, x.shape[dim])
        args = [dim, position] if name == "select" else [0, *operands.two_axes(b, x)]
        shape = tuple(getattr(x.tensor.detach(), name)(*args).shape)
    return b.function(f"{name}_scatter", x, like(b, shape, x.dtype), *args)


def _indexed_copy(b: Builder, x: Value) -> Value:
    return _indexed(b, x, "")


# Each statement with its weight.
WRITES: dict[Statement, float] = {
    _arithmetic_in_place: 6,
    _unary_in_place: 2,
    _copy: 3.5,
    _fill: 1.5,
    _set_slice: 3,
    _set_chosen: 1.2,
    _indexed_in_place: 3.5,
    _out: 1.5,
    _foreach: 1.2,
    _product_in_place: 0.4,
}
READS: dict[Statement, float] = {
    _pointwise: 5,
    _snapshot: 1.5,
    _like: 0.5,
    _reduce: 2,
    _product: 0.5,
    _rearrange: 3,
    _scattered_copy: 2,
    _indexed_copy: 1.2,
}
