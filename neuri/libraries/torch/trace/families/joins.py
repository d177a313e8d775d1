"""Concatenating and splitting."""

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
    reduced,
    shapes,
    template,
    with_extent,
    with_new_axis,
)

_AXIS = (", dim", ", dim=dim")
_PIECES = (1, 2, 3, 4)


@family("cat")
def concatenate(api: str) -> Iterator[RuleSpec]:
    for option, count, rank in combinations_of(_AXIS, _PIECES, RANKS[1:]):
        tensors = {name: names(name, rank) for name in "xyzw"[:count]}
        shape, requires = [], axes_within(["dim"], rank)
        for axis, (first, *others) in enumerate(zip(*tensors.values(), strict=True)):
            joined = f"dim % {rank} == {axis}"
            shape.append(f"{' + '.join((first, *others))} if {joined} else {first}")
            requires += [f"{other} == {first} or {joined}" for other in others if rank > 1]
        yield template(f"{api}({listed(tensors)}{option})", tensors, [shape], requires)


@family("stack")
def stack(api: str) -> Iterator[RuleSpec]:
    for option, count, x in combinations_of(_AXIS, _PIECES, shapes()):
        tensors, yields = dict.fromkeys("xyzw"[:count], x), [with_new_axis(x, "dim", str(count))]
        call = f"{api}({listed(tensors)}{option})"
        yield template(call, tensors, yields, axes_within(["dim"], len(x) + 1))


@family("split chunk")
def split_evenly(api: str) -> Iterator[RuleSpec]:
    for option, count, rank in combinations_of(_AXIS, _PIECES, RANKS[1:]):
        x, chunked = names("x", rank), last_word(api) == "chunk"
        extent = pick("dim", x)
        size = f"(({extent} + n - 1) // n)" if chunked else "n"
        requires = [*axes_within(["dim"], rank), "n > 0"]
        requires += [f"{extent} > {count - 1} * {size}", f"{extent} <= {count} * {size}"]
        sizes = [size] * (count - 1) + [f"{extent} - {count - 1} * {size}"]
        yields = [with_extent(x, "dim", each) for each in sizes]
        example = {"x0": 2 * count, "n": count if chunked else 2}
        yield template(f"{api}(x, n{option})", {"x": x}, yields, requires, example)


@family("split split_with_sizes")
def split_by_sizes(api: str) -> Iterator[RuleSpec]:
    for count, rank in combinations_of(_PIECES, RANKS[1:]):
        x, sizes = names("x", rank), names("s", count)
        requires = [*axes_within(["dim"], rank), *not_negative(sizes)]
        requires.append(f"{' + '.join(sizes)} == {pick('dim', x)}")
        yields = [with_extent(x, "dim", size) for size in sizes]
        example = {"x0": 2 * count, **dict.fromkeys(sizes, 2)}
        yield template(f"{api}(x, {listed(sizes)}, dim)", {"x": x}, yields, requires, example)


@family("unbind")
def unbind(api: str) -> Iterator[RuleSpec]:
    for count, x in combinations_of(_PIECES, shapes(RANKS[1:])):
        requires = [*axes_within(["dim"], len(x)), f"{pick('dim', x)} == {count}"]
        yields = [reduced(x, ["dim"], keep=False)] * count
        yield template(f"{api}(x, dim)", {"x": x}, yields, requires, {"x0": count})
