"""Normalisation over a batch, a layer, groups or instances."""

from collections.abc import Iterator
from itertools import product as combinations_of

from neuri.libraries.torch.trace.families.registry import family, last_word
from neuri.rules.spec import Real, RuleSpec
from neuri.rules.templates import (
    RANKS,
    axes_within,
    listed,
    names,
    positive,
    product,
    shapes,
    template,
)

_REALS = {"eps": Real(1e-12, 1e-5, 1.0), "p": Real(0.0, 0.1, 1.0)}
_PER_CHANNEL = dict.fromkeys(("mean", "variance", "weight", "bias"), ("c",))


@family("F.batch_norm")
def batch(api: str) -> Iterator[RuleSpec]:
    forms = (
        "mean, variance",
        "mean, variance, weight, bias",
        "mean, variance, weight, bias, False, p, eps",
        "mean, variance, weight, bias, True, p, eps",
        "mean, variance, weight, bias, training=True",
        "None, None, training=True",
        "None, None, weight, bias, training=True",
    )
    for form, rank in combinations_of(forms, RANKS[2:]):
        x = ("n", "c", *names("i", rank - 2))
        requires = positive(x) + [f"{product(('n', *x[2:]))} > 1"] * ("True" in form)
        yield template(f"{api}(x, {form})", {"x": x, **_PER_CHANNEL}, [x], requires, {}, _REALS)


@family("F.instance_norm")
def instance(api: str) -> Iterator[RuleSpec]:
    for option, rank in combinations_of(("", ", weight=weight, bias=bias"), RANKS[3:]):
        x = ("n", "c", *names("i", rank - 2))
        requires = [*positive(x), f"{product(x[2:])} > 1"]
        yield template(f"{api}(x{option})", {"x": x, **_PER_CHANNEL}, [x], requires)


@family("F.group_norm")
def group(api: str) -> Iterator[RuleSpec]:
    for option, rank in combinations_of(("", ", weight, bias", ", weight, bias, eps"), RANKS[2:]):
        x = ("n", "c", *names("i", rank - 2))
        requires = [*positive((*x, "groups")), "c % groups == 0", f"{product(x)} > 1"]
        call, tensors = f"{api}(x, groups{option})", {"x": x, **_PER_CHANNEL}
        yield template(call, tensors, [x], requires, {"groups": 2, "c": 4}, _REALS)


@family("F.layer_norm F.rms_norm")
def layer(api: str) -> Iterator[RuleSpec]:
    affine = ", weight, bias" if last_word(api) == "layer_norm" else ", weight"
    options = ("", ", eps=eps", affine, f"{affine}, eps")
    for option, count in combinations_of(options, (1, 2, 3)):
        for x in shapes(RANKS[count:]):
            tensors = {"x": x, "weight": x[-count:], "bias": x[-count:]}
            yield template(f"{api}(x, {listed(x[-count:])}{option})", tensors, [x], reals=_REALS)


@family("F.normalize")
def unit_length(api: str) -> Iterator[RuleSpec]:
    for form, rank in combinations_of(("dim=dim", "p=q, dim=dim"), RANKS[1:]):
        x, reals = names("x", rank), {"q": Real(0.5, 2.0, 4.0)}
        yield template(f"{api}(x, {form})", {"x": x}, [x], axes_within(["dim"], rank), {}, reals)
