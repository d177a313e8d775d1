"""The boundary values that a step's `values=` gives to inputs.

They are drawn here, in plain Python, so that they are the same in every library, and so that a
reduction can write them into the graph. They depend on no source's number, which packing changes.
"""

import ast
import math
from collections.abc import Sequence
from functools import lru_cache
from random import Random

from neuri.graph.program import Call, Program
from neuri.graph.uses import arguments_of, inputs_of
from neuri.libraries.common import dtypes

# Each family, with the share of elements that it takes. The others stay ordinary, so that one NaN
# does not hide a whole result.
FAMILIES = {
    "whole": 1.0,
    "halves": 1.0,  # Arithmetic on them alone is exact, so rounding excuses nothing.
    "ties": 1.0,
    "equal": 1.0,
    "zeros": 0.5,
    "negative": 1.0,
    "constants": 0.7,
    "magnitudes": 0.3,
    "limits": 0.25,
    "nonfinite": 0.12,
}
# A larger tensor repeats this many values. It is prime, so that rows and vector lanes differ.
PERIOD = 61
_MOST_CONSTANTS = 8
# Where exp underflows, saturates and overflows, and where sums and squares lose their small terms.
_MAGNITUDES = (1e-12, 1e-6, 1e-3, 12.0, 25.0, 100.0, 1e3, 1e6, 1e12)
_WHOLE_MAGNITUDES = (100, 127, 128, 255, 256, 2**15, 2**24 + 1, 2**31, 2**53 + 1)
_INT64 = 2**63 - 1


def values(
    recipe: Call, dtype: str, count: int, family: str, constants: tuple[float, ...]
) -> tuple[complex, ...] | None:
    """At most `PERIOD` values, or None for a recipe whose structure an operator may rely on.

    `recipe` is a `recipes.helper_call`, and the values stay within its bounds.
    """
    if recipe.name not in ("normal", "uniform", "integers") or not count:
        return None
    seed, length = recipe.kwargs["seed"], min(count, PERIOD)
    return _values(recipe.args, seed, dtype, length, family, constants)


@lru_cache(maxsize=4096)
def _values(
    bounds: tuple[float, ...],
    seed: int,
    dtype: str,
    count: int,
    family: str,
    constants: tuple[float, ...],
) -> tuple[complex, ...]:
    random, is_float = Random(seed), dtypes.differentiable(dtype)
    low, high = dtypes.limits(dtype) if not bounds else (bounds[0], bounds[1] - (not is_float))

    def ordinary() -> float:
        if not is_float:
            least, most = (low, high) if bounds else (max(low, -8), min(high, 8))
            return random.randint(int(least), int(most))
        share = random.random()
        if bounds:
            return (1 - share) * low + share * high
        return round(4 * share - 2, 3)  # Three digits keep a reproducer readable.

    if family in ("ties", "equal"):
        pool = [ordinary() for _ in range(1 if family == "equal" else 3)]
    elif family == "negative":
        pool = [-abs(ordinary()) for _ in range(min(count, 16))]
    elif family == "limits" and bounds:
        pool = [low, high]
    else:
        pool = _pool(family, dtype, constants)
    if bounds or not is_float:
        pool = [each for each in pool if low <= each <= high and (is_float or each % 1 == 0)]
    random.shuffle(pool)

    def part() -> list[float]:
        # A tensor of a few elements often stays ordinary, and so meets another's boundary values.
        taken = math.ceil(FAMILIES[family] * count - random.random() / 2) if pool else 0
        drawn = [pool[n % len(pool)] if n < taken else ordinary() for n in range(count)]
        random.shuffle(drawn)
        return drawn

    drawn: Sequence[complex] = [*map(complex, part(), part())] if "complex" in dtype else part()
    return tuple(dtypes.fit(each, dtype) for each in drawn)


def _pool(family: str, dtype: str, constants: tuple[float, ...]) -> list[float]:
    is_float = dtypes.differentiable(dtype)
    low, high = dtypes.limits(dtype)
    sizes: Sequence[float]
    match family:
        case "whole":
            return [0, 1, -1, 2, -2, 3, -3, 4, 6]
        case "halves":
            sizes = (0.5, 1.5, 2.5, 3.5, 0.25, 0.75) if is_float else (1, 3, 5, 7)
        case "zeros":
            return [0.0, -0.0]
        case "constants":
            return [*constants, *constants, *(-each for each in constants), 0, 1, -1]
        case "magnitudes":
            sizes = [
                each for each in (_MAGNITUDES if is_float else _WHOLE_MAGNITUDES) if each < high
            ]
        case "limits" if is_float:
            sizes = (high, 4 / high)  # The second is about the least normal number.
        case "nonfinite" if is_float:
            return [math.nan, math.inf, -math.inf]
        case _:
            # Dividing the least int32 or int64 by -1 traps, and C leaves its negation undefined.
            least = low + (low < -(2**15))
            return [least, least + 1, min(high, _INT64) - 1, min(high, _INT64)]
    return [*sizes, *(-each for each in sizes)]


def constants_met(program: Program, source: int) -> tuple[float, ...]:
    """The numbers among the arguments of the calls that the source's values flow through."""
    found: list[object] = [*_constants_in(program.code)]
    reached, first = {source}, len(program.sources)
    for node in program.nodes:
        if not reached.isdisjoint(inputs_of(node)):
            reached.update(range(first, first + len(node.outputs)))
            found += arguments_of(node)
        first += len(node.outputs)
    numbers = [x for x in found if isinstance(x, int | float) and not isinstance(x, bool)]
    # Thresholds and bounds are mostly floats, while most integers are axes and extents.
    numbers.sort(key=lambda each: isinstance(each, int))
    return tuple(dict.fromkeys(x for x in numbers if abs(x) <= _INT64))[:_MOST_CONSTANTS]


@lru_cache(maxsize=256)
def _constants_in(code: str) -> tuple[object, ...]:
    return tuple(each.value for each in ast.walk(ast.parse(code)) if isinstance(each, ast.Constant))
