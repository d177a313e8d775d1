"""Draws the arguments of statements: axes, shapes, indices, masks and tensors that fit."""

import math
from random import Random

from neuri.graph.program import Argument, Call, DType, TensorType
from neuri.libraries.torch.aliasing.builder import Builder, UnfitError, Value

_MOST_AXES = 4


def need(condition: object) -> None:
    if not condition:
        raise UnfitError


def axis(b: Builder, x: Value) -> int:
    """A quarter of them count from the end."""
    need(x.shape)
    return b.random.randrange(len(x.shape)) - len(x.shape) * (b.random.random() < 0.25)


def two_axes(b: Builder, x: Value) -> list[int]:
    need(len(x.shape) > 1)
    return b.random.sample(range(len(x.shape)), 2)


def position(b: Builder, extent: int) -> int:
    return b.random.randrange(extent) - extent * (b.random.random() < 0.25)


def number(b: Builder) -> int:
    """0 and 1 are frequent, since a compiler drops the operators that they make needless."""
    return b.random.choice((0, 1, 1, 2, 2, 3, 5, 7, -1, -2))


def factors(random: Random, count: int, axes: int = 0) -> tuple[int, ...]:
    """A shape with this many elements."""
    shape = []
    for _ in range((axes or random.choice((1, 2, 2, 2, 3, 3, _MOST_AXES))) - 1):
        proper = [n for n in range(2, count) if count % n == 0]
        shape.append(random.choice(proper) if proper and random.random() < 0.93 else 1)
        count //= shape[-1]
    shape.insert(random.randint(0, len(shape)), count)
    return tuple(shape)


def other_shape(b: Builder, x: Value) -> tuple[int, ...]:
    shape = list(factors(b.random, math.prod(x.shape)))
    if b.random.random() < 0.4:
        shape[b.random.randrange(len(shape))] = -1
    return tuple(shape)


def span(b: Builder, extent: int, length: int = 0) -> slice:
    """A slice of one axis, with any of the spellings of its bounds."""
    random = b.random
    length = length or random.randint(1, max(extent - (random.random() < 0.85), 1))
    step = random.choice([n for n in (1, 1, 2, 3) if (length - 1) * n < extent])
    reach = (length - 1) * step + 1
    start = random.choice((0, extent - reach, random.randint(0, extent - reach)))
    stop = start + reach
    first = random.choice((start, start, start - extent)) if start else None
    last = random.choice(
        (stop, stop - extent) if stop < extent else (None, None, extent, extent + 3)
    )
    return slice(first, last, None if step == 1 else step)


def subscript(b: Builder, x: Value) -> Argument:
    """Slices, integers, `None` and `...`, which make a view."""
    need(x.shape)
    random = b.random
    count = random.randint(1, len(x.shape))
    from_end = count < len(x.shape) and random.random() < 0.3
    parts: list[Argument] = [
        random.choice((span(b, n), span(b, n), position(b, n), slice(None)))
        for n in (x.shape[-count:] if from_end else x.shape[:count])
    ]
    if random.random() < 0.08:
        parts.insert(random.randint(0, count), None)
    parts = [..., *parts] if from_end else parts
    return parts[0] if len(parts) == 1 else tuple(parts)


def _literal(b: Builder, dtype: str, shape: tuple[int, ...], values: list[int]) -> Value:
    role = b.random.choice(("input", "input", "const"))
    return b.new(TensorType(dtype, shape), Call("literal", tuple(values)), role)


def indices(b: Builder, extent: int, repeats: bool = False, negative: bool = False) -> Value:
    count = b.random.randint(1, min(extent, 6))
    chosen = (b.random.choices if repeats else b.random.sample)(range(extent), k=count)
    values = [each - extent * (negative and b.random.random() < 0.3) for each in chosen]
    return _literal(b, "int64", (count,), values)


def indices_along(b: Builder, x: Value, dim: int, repeats: bool = False) -> Value:
    """For `scatter` and `gather`. They are distinct along `dim`, unless `repeats`."""
    need(math.prod(x.shape) <= 64)
    shape = tuple(b.random.choice((n, b.random.randint(1, n))) for n in x.shape)
    inner, count = math.prod(shape[dim % len(shape) + 1 :]), shape[dim]
    draw = b.random.choices if repeats else b.random.sample
    values: list[int] = []
    for _ in range(math.prod(shape) // (inner * count)):
        columns = [draw(range(x.shape[dim]), k=count) for _ in range(inner)]
        values += (each for row in zip(*columns, strict=True) for each in row)
    return _literal(b, "int64", shape, values)


def mask(b: Builder, x: Value) -> Value:
    if b.random.random() < 0.7 and not x.tensor.is_complex():
        name = b.random.choice(("__gt__", "__le__", "__ne__"))
        return b.method(
            name, like(b, x.shape, x.dtype) if b.random.random() < 0.3 else x, number(b)
        )
    seed = {"seed": b.random.randrange(100)}
    return b.new(TensorType("bool", x.shape), Call("integers", (0, 2), seed))


def whole_numbers(random: Random) -> Call:
    return Call("integers", (-9, 10), {"seed": random.randrange(100)})


def like(b: Builder, shape: tuple[int, ...], dtype: str) -> Value:
    """A tensor of this type: one at hand, or a view or a copy of one, or else a new input."""
    random, count = b.random, math.prod(shape)

    def is_alike(each: Value) -> bool:
        return each.shape == shape and each.dtype == dtype

    def holds_it(each: Value) -> bool:
        if each.dtype != dtype or len(each.shape) != len(shape) or each.shape == shape:
            return False
        return all(n >= wanted for n, wanted in zip(each.shape, shape, strict=True))

    def has_enough(each: Value) -> bool:
        enough = each.dtype == dtype and each.tensor.numel() >= count
        return enough and b.has_promised_strides(each)

    if any(map(is_alike, b.pool)) and random.random() < 0.65:
        return b.pick(is_alike)
    if any(map(holds_it, b.pool)) and random.random() < 0.8:
        whole = b.pick(holds_it)
        parts = [
            span(b, n, k) if n > k else slice(None) for n, k in zip(whole.shape, shape, strict=True)
        ]
        return b.method("__getitem__", whole, tuple(parts))
    if any(map(has_enough, b.pool)) and random.random() < 0.5:
        x = b.pick(has_enough)
        if (total := x.tensor.numel()) > count:
            flat = x if len(x.shape) == 1 else b.method("flatten", x)
            x = b.method("__getitem__", flat, span(b, total, count))
        return x if x.shape == shape else b.method("reshape", x, shape)
    if random.random() < 0.2:
        return b.function("full", shape, number(b), dtype=DType(dtype))
    b.pool.append(made := b.new(TensorType(dtype, shape), whole_numbers(random)))
    return made


def data_for(b: Builder, target: Value, shape: tuple[int, ...] | None = None) -> Value:
    """What to write. If that lies in the target's storage, it is often copied or computed first."""
    x = like(b, target.shape if shape is None else shape, target.dtype)
    if x.storage == target.storage and b.random.random() < 0.75:
        options: list[tuple[Argument, ...]] = [("clone",), ("clone",), ("__neg__",)]
        options += [("__add__", number(b)), ("__mul__", number(b))]
        options += [("flip", axis(b, x)), ("roll", 1, axis(b, x))] if x.shape else []
        name, *args = b.random.choice(options)
        return b.method(name, x, *args)
    return x


def operand_for(b: Builder, target: Value) -> Argument:
    """A number, or a tensor that has the target's shape or broadcasts to it."""
    draw = b.random.random()
    if draw < 0.35:
        return number(b)
    if draw < 0.5:
        shape = tuple(b.random.choice((n, 1)) for n in target.shape)
        return data_for(b, target, shape[b.random.randint(0, len(shape)) :])
    return data_for(b, target)
