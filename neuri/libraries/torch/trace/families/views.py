"""Operators that rearrange or repeat the elements of one tensor."""

from collections.abc import Iterator
from itertools import product as combinations_of

from neuri.libraries.torch.trace.families.registry import family, last_word
from neuri.rules.spec import RuleSpec
from neuri.rules.templates import (
    RANKS,
    axes_within,
    listed,
    names,
    not_negative,
    pick,
    positive,
    product,
    reduced,
    shapes,
    template,
    with_extent,
    with_new_axis,
)


@family("reshape Tensor.view view_copy")
def reshape(api: str) -> Iterator[RuleSpec]:
    for rank, count in combinations_of(RANKS, RANKS):
        x, size = names("x", rank), names("s", count)
        # Equal products: the first extents agree, and the rest are 1.
        shared = min(rank, count)
        example = {
            name: 4 if i < shared else 1 for each in (x, size) for i, name in enumerate(each)
        }
        requires = not_negative(size) + [f"{product(x)} == {product(size)}"] * bool(x or size)
        yield template(f"{api}(x, {listed(size)})", {"x": x}, [size], requires, example)
        for place in range(count):
            known = size[:place] + size[place + 1 :]
            requires = positive(known) + [f"({product(x)}) % ({product(known)}) == 0"] * bool(known)
            rest = f"{product(x)} // ({product(known)})" if known else product(x)
            call = f"{api}(x, {listed((*size[:place], '-1', *size[place + 1 :]))})"
            yields = [(*size[:place], rest, *size[place + 1 :])]
            yield template(call, {"x": x}, yields, requires, example)


@family("flatten ravel")
def flatten(api: str) -> Iterator[RuleSpec]:
    for rank in RANKS:
        x = names("x", rank)
        yield template(f"{api}(x)", {"x": x}, [[product(x)]])
        if last_word(api) == "ravel":
            continue
        for start, end in combinations_of(range(rank), range(rank)):
            shape = (*x[:start], product(x[start : end + 1]), *x[end + 1 :])
            requires = [f"start == {start} or start == {start - rank}"]
            example = {"start": start, "end": end}
            if end == rank - 1:
                yield template(f"{api}(x, start)", {"x": x}, [shape], requires, example)
            if start <= end:
                requires.append(f"end == {end} or end == {end - rank}")
                yield template(f"{api}(x, start, end)", {"x": x}, [shape], requires, example)


@family("unsqueeze unsqueeze_copy")
def unsqueeze(api: str) -> Iterator[RuleSpec]:
    for x in shapes():
        yields = [with_new_axis(x, "dim", "1")]
        yield template(f"{api}(x, dim)", {"x": x}, yields, axes_within(["dim"], len(x) + 1))


@family("squeeze squeeze_copy")
def squeeze(api: str) -> Iterator[RuleSpec]:
    for rank in RANKS[1:]:
        x, call, within = names("x", rank), f"{api}(x, dim)", axes_within(["dim"], rank)
        yields = [reduced(x, ["dim"], keep=False)]
        yield template(call, {"x": x}, yields, [*within, f"{pick('dim', x)} == 1"], {"x0": 1})
        yield template(call, {"x": x}, [x], [*within, f"{pick('dim', x)} != 1"])


@family("transpose transpose_copy")
def transpose(api: str) -> Iterator[RuleSpec]:
    for rank in RANKS:
        x = names("x", rank)
        at_a, at_b = pick("a", x), pick("b", x)
        shape = [
            f"{at_b} if a % {rank} == {i} else {at_a} if b % {rank} == {i} else {old}"
            for i, old in enumerate(x)
        ]
        requires = axes_within(["a"], rank) + axes_within(["b"], rank)
        yield template(f"{api}(x, a, b)", {"x": x}, [shape], requires, {"a": 0, "b": -1})


@family("permute permute_copy")
def permute(api: str) -> Iterator[RuleSpec]:
    for rank in RANKS:
        x, axes = names("x", rank), names("d", rank)
        call, yields = f"{api}(x, {listed(axes)})", [[pick(axis, x) for axis in axes]]
        example = {axis: (index + 1) % rank for index, axis in enumerate(axes)}
        yield template(call, {"x": x}, yields, axes_within(axes, rank), example)


@family("Tensor.expand expand_copy broadcast_to")
def expand(api: str) -> Iterator[RuleSpec]:
    for rank in RANKS:
        for count in RANKS[rank:]:
            x, size = names("x", rank), names("s", count)
            new, pairs = size[: count - rank], list(zip(x, size[count - rank :], strict=True))
            requires = not_negative(new)
            requires += [
                f"{s} == {old} or ({old} == 1 and {s} >= 0) or {s} == -1" for old, s in pairs
            ]
            shape = (*new, *(f"{old} if {s} == -1 else {s}" for old, s in pairs))
            example = dict.fromkeys(size, 3) | dict.fromkeys(x, 3) | dict.fromkeys(x[:1], 1)
            yield template(f"{api}(x, {listed(size)})", {"x": x}, [shape], requires, example)


@family("Tensor.repeat tile")
def repeat(api: str) -> Iterator[RuleSpec]:
    for rank, count in combinations_of(RANKS, RANKS):
        if count >= rank or last_word(api) == "tile":
            x, times = names("x", rank), names("r", count)
            places = range(-max(rank, count), 0)
            shape = [product(each[i] for each in (x, times) if len(each) >= -i) for i in places]
            call, example = f"{api}(x, {listed(times)})", dict.fromkeys(times, 2)
            yield template(call, {"x": x}, [shape], not_negative(times), example)


@family("repeat_interleave")
def repeat_elements(api: str) -> Iterator[RuleSpec]:
    for arguments, x in combinations_of(("dim", "dim=dim"), shapes(RANKS[1:])):
        yields = [with_extent(x, "dim", f"n * {pick('dim', x)}")]
        requires = [*axes_within(["dim"], len(x)), "n >= 0"]
        yield template(f"{api}(x, n, {arguments})", {"x": x}, yields, requires, {"n": 2})


@family("narrow narrow_copy")
def narrow(api: str) -> Iterator[RuleSpec]:
    for x in shapes(RANKS[1:]):
        extent, call = pick("dim", x), f"{api}(x, dim, start, length)"
        requires = [*axes_within(["dim"], len(x)), "length >= 0", f"start + {extent} >= 0"]
        requires.append(f"start + length <= ({extent} if start >= 0 else 0)")
        yield template(call, {"x": x}, [with_extent(x, "dim", "length")], requires, {"length": 2})


@family("select select_copy")
def select(api: str) -> Iterator[RuleSpec]:
    for x in shapes(RANKS[1:]):
        extent = pick("dim", x)
        requires = [*axes_within(["dim"], len(x)), f"i + {extent} >= 0", f"i < {extent}"]
        yield template(f"{api}(x, dim, i)", {"x": x}, [reduced(x, ["dim"], False)], requires)


@family("Tensor.unfold unfold_copy")
def unfold(api: str) -> Iterator[RuleSpec]:
    for x in shapes(RANKS[1:]):
        extent, call = pick("dim", x), f"{api}(x, dim, size, step)"
        requires = [*axes_within(["dim"], len(x)), "size >= 0", f"size <= {extent}", "step > 0"]
        shape = (*with_extent(x, "dim", f"({extent} - size) // step + 1"), "size")
        yield template(call, {"x": x}, [shape], requires, {"size": 2, "step": 1})


@family("flip")
def flip(api: str) -> Iterator[RuleSpec]:
    for count in (1, 2, 3):
        for rank in RANKS[count:]:
            x, axes = names("x", rank), names("d", count)
            call, example = f"{api}(x, {listed(axes)})", dict(zip(axes, RANKS, strict=False))
            yield template(call, {"x": x}, [x], axes_within(axes, rank), example)


@family("roll")
def roll(api: str) -> Iterator[RuleSpec]:
    for x in shapes(RANKS[1:]):
        yield template(f"{api}(x, n, dim)", {"x": x}, [x], axes_within(["dim"], len(x)), {"n": 1})


@family("tril triu")
def triangle(api: str) -> Iterator[RuleSpec]:
    for option, x in combinations_of(("", ", k"), shapes(RANKS[2:])):
        yield template(f"{api}(x{option})", {"x": x}, [x])


@family("diagonal diagonal_copy")
def diagonal(api: str) -> Iterator[RuleSpec]:
    for x in shapes(RANKS[2:]):
        yield template(f"{api}(x)", {"x": x}, [(*x[2:], "min(x0, x1)")])
        length = f"max(min({pick('a', x)} + min(k, 0), {pick('b', x)} - max(k, 0)), 0)"
        shape = (*reduced(x, ["a", "b"], keep=False), length)
        for arguments in ("k, a, b", "offset=k, dim1=a, dim2=b"):
            requires = axes_within(["a", "b"], len(x))
            yield template(f"{api}(x, {arguments})", {"x": x}, [shape], requires, {"b": 1})
