"""Draws a program's first sources, and the ways in which they lie in memory."""

import math
from collections.abc import Sequence
from random import Random

from neuri.graph.program import Source, TensorType
from neuri.libraries.common import recipes, sharing
from neuri.libraries.torch.aliasing.operands import factors, whole_numbers

# All of a program's first sources have one of these numbers of elements, so their views fit each
# other. The larger ones fill several vector registers.
_COUNTS = (24, 24, 24, 24, 24, 12, 16, 36, 48, 64, 144)
_DTYPES = {"float32": 60, "int64": 14, "int32": 8, "float64": 6, "complex64": 6, "float16": 4}
_SHARED = 0.3


def first_sources(random: Random, grad: bool) -> list[Source]:
    count = random.choice(_COUNTS)
    [dtype] = ["float32"] if grad else random.choices([*_DTYPES], [*_DTYPES.values()])
    shape, sources = factors(random, count), []
    for index in range(random.choice((1, 2, 2, 3))):
        shape = shape if random.random() < 0.6 else factors(random, count)
        role = "weight" if index and random.random() < 0.25 else "input"
        source = Source(role, TensorType(dtype, shape), whole_numbers(random))
        sources.append(strided(random, source) if random.random() < 0.25 else source)
    if grad:  # A leaf cannot be written to, so it comes on top of the others.
        role = random.choice(("input", "weight"))
        sources.append(Source(role, TensorType(dtype, shape), whole_numbers(random), grad=True))
    if random.random() < _SHARED:
        sources = with_sharing(random, sources, random.randrange(len(sources)))
    if random.random() < _SHARED / 6:
        sources = with_sharing(random, sources, random.randrange(len(sources)))
    return sources


def strided(random: Random, source: Source) -> Source:
    """With its axes in another order, with gaps, or at an offset."""
    shape = source.type.shape
    order = random.sample(range(len(shape)), len(shape))
    padded = [n + (random.random() < 0.2) for n in shape]
    step = random.choice((1, 1, 1, 2))
    strides = tuple(step * each for each in recipes.dense_strides(padded, order))
    is_plain = strides == recipes.row_major(shape)
    offset = random.choice((0, 0, 1, 4, 5))
    return source._replace(strides=None if is_plain else strides, offset=offset)


def with_sharing(random: Random, sources: Sequence[Source], index: int) -> list[Source]:
    """Gives that source a partner: one of the others if it fits, or else a new one, at the end."""
    shared, first = list(sources), sources[index]
    label = 1 + max(max(each.storage, each.tensor) for each in sources)
    is_same = random.random() < 0.25
    fitting = [
        at
        for at, each in enumerate(sources)
        if at != index and each.role != "const" and not (each.layout or each.storage or each.tensor)
        if each.recipe.name == first.recipe.name and each.grad == first.grad
        if (each.type == first.type if is_same else each.type.dtype == first.type.dtype)
    ]
    if not fitting or random.random() < 0.2:
        role = "weight" if random.random() < (0.5 if first.role == "weight" else 0.1) else "input"
        shared.append(first._replace(role=role, storage=0, tensor=0, changes=None))
        fitting = [len(sources)]
    other = shared[at := random.choice(fitting)]
    if is_same:
        shared[index] = first._replace(tensor=first.tensor or label)
        shared[at] = shared[index]._replace(role=other.role, changes=other.changes)
    else:
        shared[index], shared[at] = _in_one_storage(random, first, other, first.storage or label)
    return shared


def _in_one_storage(random: Random, first: Source, other: Source, label: int) -> list[Source]:
    """They coincide, overlap in part, touch in one element, lie side by side, or interleave."""
    length, row = sharing.span(first) - first.offset, math.prod(first.type.shape[1:])
    shift = random.choice((0, 0, 1, row, row, length // 2, max(length - 1, 0), length, length + 3))
    other = other._replace(offset=first.offset + shift)
    if not first.storage and random.random() < 0.15:
        first, other = (
            each._replace(strides=tuple(2 * n for n in sharing.place(each)[0]) or None, offset=at)
            for at, each in enumerate((first, other))
        )
    elif not first.storage and random.random() < 0.3:
        first, other = first._replace(offset=other.offset), other._replace(offset=first.offset)
    return [first._replace(storage=label), other._replace(storage=label)]
