"""Matrix products."""

from collections.abc import Iterator
from itertools import product as combinations_of

from neuri.libraries.torch.trace.families.registry import family, last_word
from neuri.rules.spec import RuleSpec
from neuri.rules.templates import RANKS, broadcast, expands_to, names, positive, template

# The extents of the two factors and of their product, a letter each.
_PRODUCTS = {
    "mm": ("mk", "kn", "mn"),
    "bmm": ("bmk", "bkn", "bmn"),
    "mv": ("mk", "k", "m"),
    "dot": ("k", "k", ""),
    "vdot": ("k", "k", ""),
    "outer": ("m", "n", "mn"),
}
_SUMS = {
    "addmm": _PRODUCTS["mm"],
    "baddbmm": _PRODUCTS["bmm"],
    "addmv": _PRODUCTS["mv"],
    "addr": _PRODUCTS["outer"],
    "addbmm": ("bmk", "bkn", "mn"),
}


@family(" ".join(_PRODUCTS))
def fixed_ranks(api: str) -> Iterator[RuleSpec]:
    x, y, result = _PRODUCTS[last_word(api)]
    yield template(f"{api}(x, y)", {"x": x, "y": y}, [result])


@family(" ".join(_SUMS))
def added_to(api: str) -> Iterator[RuleSpec]:
    x, y, result = _SUMS[last_word(api)]
    for option, rank in combinations_of(("", ", beta=p, alpha=q"), range(len(result) + 1)):
        z = names("z", rank)
        call, tensors = f"{api}(z, x, y{option})", {"z": z, "x": x, "y": y}
        requires = expands_to(z, tuple(result))
        yield template(call, tensors, [result], requires, reals={"p": 0.5, "q": 2.0})


@family("matmul")
def batched(api: str) -> Iterator[RuleSpec]:
    for left, right in combinations_of(RANKS[1:], RANKS[1:]):
        x_batch, y_batch = names("x", left - 2), names("y", right - 2)
        batch, requires = broadcast(x_batch, y_batch)
        rows, columns = ("m",) * (left > 1), ("n",) * (right > 1)
        tensors = {"x": (*x_batch, *rows, "k"), "y": (*y_batch, "k", *columns)}
        yield template(f"{api}(x, y)", tensors, [(*batch, *rows, *columns)], requires)


@family("F.linear")
def linear(api: str) -> Iterator[RuleSpec]:
    for bias, rank in combinations_of(("", ", bias", ", None"), RANKS[1:]):
        batch = names("x", rank - 1)
        tensors = {"x": (*batch, "k"), "weight": ("n", "k"), "bias": ("n",)}
        yield template(f"{api}(x, weight{bias})", tensors, [(*batch, "n")])


@family("F.scaled_dot_product_attention")
def attention(api: str) -> Iterator[RuleSpec]:
    options = ("", ", is_causal=True", ", attn_mask=mask", ", scale=p")
    for option, rank in combinations_of(options, RANKS[2:]):
        batch = names("b", rank - 2)
        tensors = {"q": (*batch, "m", "e"), "k": (*batch, "n", "e"), "v": (*batch, "n", "f")}
        requires = positive((*batch, *"mnef"))
        call, yields = f"{api}(q, k, v{option})", [(*batch, "m", "f")]
        yield template(call, {**tensors, "mask": "mn"}, yields, requires, reals={"p": 0.5})
