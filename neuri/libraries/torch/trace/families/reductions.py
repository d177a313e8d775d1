"""Reductions, scans and sorts."""

from collections.abc import Iterator
from itertools import product as combinations_of

from neuri.libraries.torch.trace.families.registry import family, last_word
from neuri.rules.spec import RuleSpec
from neuri.rules.templates import (
    RANKS,
    axes_within,
    listed,
    names,
    pick,
    positive,
    reduced,
    shapes,
    template,
    with_extent,
)

_OVER_LISTS = "sum nansum mean nanmean amax amin all any logsumexp std var std_mean var_mean"
_WITH_INDICES = "max min median nanmedian mode"
_TWO_OUTPUTS = ("std_mean", "var_mean", "aminmax", "sort", "cummax", "cummin")
# These have no value for an empty axis.
_NO_IDENTITY = (*_WITH_INDICES.split(), "amax", "amin", "argmax", "argmin", "aminmax")


@family(f"{_OVER_LISTS} prod max min median nanmedian argmax argmin aminmax count_nonzero")
@family("linalg.vector_norm")
def whole(api: str) -> Iterator[RuleSpec]:
    name = last_word(api)
    for x in shapes():
        requires = positive(x) if name in _NO_IDENTITY and "median" not in name else []
        yield template(f"{api}(x)", {"x": x}, [()] * (1 + (name in _TWO_OUTPUTS)), requires)


def _reduce(api: str, arguments: str, rank: int, axes: tuple[str, ...]) -> RuleSpec:
    name, x = last_word(api), names("x", rank)
    requires = axes_within(axes, rank)
    if name in _NO_IDENTITY:
        requires += [f"{pick(axis, x)} > 0" for axis in axes if x]
    outputs = 1 + (name in _TWO_OUTPUTS or name in _WITH_INDICES.split())
    shape = reduced(x, axes, keep="True" in arguments)
    example = {axis: index for index, axis in enumerate(axes)}
    return template(f"{api}(x, {arguments})", {"x": x}, [shape] * outputs, requires, example)


@family(f"{_OVER_LISTS} {_WITH_INDICES} prod argmax argmin aminmax count_nonzero")
@family("linalg.vector_norm")
def along_one_axis(api: str) -> Iterator[RuleSpec]:
    forms = ["dim=dim", "dim=dim, keepdim=True", "dim=dim, keepdim=False"]
    if last_word(api) != "vector_norm":  # Its second argument is the order.
        forms += ["dim", "dim, keepdim=True"]
    for arguments, rank in combinations_of(forms, RANKS):
        yield _reduce(api, arguments, rank, ("dim",))


@family(f"{_OVER_LISTS} count_nonzero")
def along_listed_axes(api: str) -> Iterator[RuleSpec]:
    forms = ("{}", "{}, keepdim=True", "dim={}", "dim={}, keepdim=True", "dim={}, keepdim=False")
    for form, count in combinations_of(forms, (1, 2, 3)):
        axes = names("d", count)
        for rank in RANKS[count:]:
            yield _reduce(api, form.format(listed(axes)), rank, axes)


@family("cumsum cumprod logcumsumexp cummax cummin softmax log_softmax F.softmin sort argsort")
def keeping_shape(api: str) -> Iterator[RuleSpec]:
    name = last_word(api)
    forms = ["dim", "dim=dim"] + ["dim=dim, descending=True"] * name.endswith("sort")
    for arguments, x in combinations_of(forms, shapes()):
        yields = [x] * (1 + (name in _TWO_OUTPUTS))
        yield template(f"{api}(x, {arguments})", {"x": x}, yields, axes_within(["dim"], len(x)))


@family("topk")
def top_k(api: str) -> Iterator[RuleSpec]:
    for arguments, x in combinations_of(("dim", "dim=dim", "dim, False"), shapes(RANKS[1:])):
        requires = [*axes_within(["dim"], len(x)), "k >= 0", f"k <= {pick('dim', x)}"]
        yields = [with_extent(x, "dim", "k")] * 2
        yield template(f"{api}(x, k, {arguments})", {"x": x}, yields, requires, {"k": 2})
