"""Value domains: the values that a call needs to be valid, or prefers to stay finite."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuri.graph.program import Call
from neuri.infer.executor import QueryExecutor
from neuri.infer.forms import FLOATING, NORMAL, Form, Query

ZEROS = Call("full", (0,))
SPECIAL = Call("special")
_NEGATIVE = Call("uniform", (-4.0, -0.1))
_ABOVE_ONE = Call("uniform", (1.1, 4.0))
_DEFINITE = Call("positive_definite")
# In order, the domains of: logarithms and inverse sines, acosh, multivariate gamma, determinants.
_TAME = (Call("uniform", (0.1, 0.9)), _ABOVE_ONE, Call("uniform", (4.0, 9.0)), _DEFINITE)
_HOSTILE = {
    "float": (NORMAL, ZEROS, _NEGATIVE, _ABOVE_ONE, SPECIAL),
    # 5000 is out of range as any index, yet quick as the degree of a polynomial.
    "int": (NORMAL, ZEROS, Call("full", (-3,)), Call("full", (1,)), Call("full", (5000,))),
    "bool": (NORMAL, ZEROS, Call("full", (1,))),
}
# Up to this many indices are kept as they were traced, which reads better than a range.
_SHORT_LITERAL = 16
# A longer literal would swell the records, for a call that others resemble.
_LONGEST_LITERAL = 512
_SEEDS = 4  # A recipe that works for this many is taken to work.


@dataclass
class Domains:
    """What the calls of one form want of each tensor. The others take any values."""

    needs: dict[int, str] = field(default_factory=dict)  # The name of a recipe.
    prefers: dict[int, Call] = field(default_factory=dict)
    shapes_vary: bool = False  # The shapes of the results depend on values.

    def recipes(self, values: Sequence[NDArray[Any]]) -> tuple[Call, ...]:
        return tuple(
            _describe(self.needs[index], array)
            if index in self.needs
            else self.prefers.get(index, NORMAL)
            for index, array in enumerate(values)
        )


def _kind(dtype: str) -> str:
    return "float" if dtype.startswith(FLOATING) else "bool" if dtype == "bool" else "int"


def _describe(recipe: str, array: NDArray[Any]) -> Call:
    """The recipe of this name that comes nearest to the array."""
    whole = array.dtype.kind in "iub"
    if recipe == "literal" and array.size > _LONGEST_LITERAL:
        recipe = "integers" if whole else "uniform"
    if recipe == "literal" or (recipe in ("integers", "distinct") and array.size <= _SHORT_LITERAL):
        return Call("literal", tuple((array.astype(np.int64) if whole else array).ravel().tolist()))
    if recipe in ("integers", "distinct"):
        return Call(recipe, (int(array.min()), int(array.max()) + 1))
    if recipe == "uniform":
        finite = array.real[np.isfinite(array)]
        low, high = (finite.min(), finite.max()) if finite.size else (0.0, 1.0)
        return Call(recipe, (float(low), float(high)))
    if recipe == "fractions":
        return _TAME[0]
    return Call(recipe)


def exact_recipes(values: Sequence[NDArray[Any]]) -> tuple[Call, ...]:
    return tuple(_describe("literal", array) for array in values)


def _is_sorted(array: NDArray[Any]) -> bool:
    """Whether the array ascends, and by design: neither by chance nor by counting."""
    if array.dtype.kind != "f" or array.ndim == 0 or array.shape[-1] < 5:
        return False
    steps = np.diff(array)
    return bool((steps >= 0).all() and np.unique(steps.round(4)).size > 3)


def _candidates(array: NDArray[Any], any_sign: bool) -> Iterator[str]:
    """The recipes that could have made the array, the most general first."""
    if array.dtype.kind in "iub":
        yield from ("integers", "distinct")
        return
    if any_sign:
        yield "normal"
    square = array.ndim >= 2 and array.shape[-1] == array.shape[-2]
    if square and np.allclose(array, array.conj().swapaxes(-1, -2), atol=1e-4):
        yield "positive_definite"
    if array.ndim and np.allclose(array.sum(-1), 1) and (array.real >= 0).all():
        yield "probabilities"
    if (array.real >= 0).all():
        yield "fractions"
    yield "uniform"
    if array.ndim and (np.diff(array.real) >= 0).all():
        yield "sorted"


def with_recipe(query: Query, tensors: Collection[int], recipe: Call) -> Query:
    recipes = (recipe if index in tensors else old for index, old in enumerate(query.recipes))
    return query._replace(recipes=tuple(recipes))


def reseeded(query: Query, seed: int) -> Query:
    """Other random values, which also differ from tensor to tensor."""
    recipes = (
        recipe
        if recipe.name in ("literal", "full")
        else recipe._replace(kwargs={"seed": seed + index})
        for index, recipe in enumerate(query.recipes)
    )
    return query._replace(recipes=tuple(recipes))


def find_domains(
    executor: QueryExecutor, form: Form, query: Query, values: Sequence[NDArray[Any]]
) -> Domains:
    """Studies one valid call, whose `query` has the traced values."""
    domains = Domains()
    shapes = executor.one(form, query).shapes
    for index, kind in enumerate(form.types(query)):
        hostile = _HOSTILE[_kind(kind.dtype)]
        seen = executor.each(form, (with_recipe(query, [index], recipe) for recipe in hostile))
        domains.shapes_vary |= any(each.passed and each.shapes != shapes for each in seen)
        if _is_sorted(values[index]):
            # `searchsorted` accepts unsorted values, but its result is then unspecified.
            domains.needs[index] = "sorted"
        elif not all(each.passed for each in seen):
            passed = {r.args for r, each in zip(hostile, seen, strict=True) if each.passed}
            any_sign = {_NEGATIVE.args, _ABOVE_ONE.args} <= passed
            domains.needs[index] = _need(executor, form, query, index, values[index], any_sign)
    settled = query._replace(recipes=domains.recipes(values))
    domains.prefers = find_preferences(executor, form, settled, domains.needs)
    return domains


def _need(
    executor: QueryExecutor,
    form: Form,
    query: Query,
    index: int,
    array: NDArray[Any],
    any_sign: bool,
) -> str:
    for name in _candidates(array, any_sign):
        # The whole range must work, though a short array will be written out.
        recipe = _describe(name, np.resize(array, max(array.size, _SHORT_LITERAL + 1)))
        trial = with_recipe(query, [index], recipe)
        seen = executor.each(form, (reseeded(trial, seed) for seed in range(_SEEDS)))
        if all(each.passed for each in seen):
            return name
    return "literal"


def find_preferences(
    executor: QueryExecutor, form: Form, query: Query, bound: Collection[int]
) -> dict[int, Call]:
    """Recipes that keep the results finite, for the floating-point tensors that are not `bound`."""
    free = [index for index in form.floating(query.row) if index not in bound]

    def finite(*queries: Query) -> bool:
        trials = [reseeded(each, 7 * n)._replace(thorough=True) for n, each in enumerate(queries)]
        return all(seen.passed and seen.finite for seen in executor.each(form, trials))

    def indifferent(start: Query, tensors: list[int]) -> bool:
        return finite(*(with_recipe(start, tensors, r) for r in (NORMAL, _NEGATIVE, _ABOVE_ONE)))

    if not free or indifferent(query, free):
        return {}
    for recipe in _TAME:
        tame = with_recipe(query, free, recipe)
        if finite(*[tame] * _SEEDS):
            picky = [i for i in free if len(free) == 1 or not indifferent(tame, [i])]
            return dict.fromkeys(picky or free, recipe)
    return {}
