"""Checks and interprets a graph's recipes, for the backend and the emitter alike."""

import math
import re
from collections.abc import Sequence
from typing import Any

from neuri.graph.program import Call, Program, Source, TensorType
from neuri.libraries.common import dtypes

SEED = 0  # Of the global generator, before a layer is built and before the model is called.
# Larger tensors reach no more code than small ones, and cost as much as a thousand cases.
MAX_ELEMENTS = 1 << 22

RANGES = ("integers", "distinct", "coordinates")  # These draw whole numbers between two bounds.
# The parameters of each recipe, without `seed`. A literal takes any number of values.
_PARAMETERS = {
    "normal": (),
    "uniform": ("low", "high"),
    "integers": ("low", "high"),
    "distinct": ("low", "high"),
    "coordinates": ("low", "high"),
    "sorted": (),
    "probabilities": (),
    "positive_definite": (),
    "special": (),
    "full": ("value",),
    "literal": (),
    "cycled": (),  # Its values over and over. Only a step's `values=` makes this recipe.
    "file": ("name",),
}
_ARRAY_NAME = re.compile(r"[0-9a-f]{16,64}\.npy")
# Whole numbers are drawn as int64 values, and the exclusive bound must be one too.
_DRAWABLE = (-(2**63), 2**63 - 2)


def problem(source: Source) -> str | None:
    """What is wrong with the source's recipe."""
    name, args, kwargs = source.recipe
    if name not in _PARAMETERS:
        return f"there is no recipe {name}"
    if not isinstance(kwargs.get("seed", 0), int):
        return f"the seed of {name}() must be a whole number"
    if name == "cycled":
        return None
    if name == "literal":
        count = math.prod(source.type.shape)
        if len(args) != count or not all(isinstance(each, int | float | complex) for each in args):
            return f"literal() needs {count} numbers"
        return None
    expected = _PARAMETERS[name]
    if len(args) > len(expected) or kwargs.keys() - {"seed"} != set(expected[len(args) :]):
        return f"the recipe is written {name}({', '.join(expected)})"
    values = _values(source.recipe)
    if name == "file":
        named = isinstance(values[0], str) and _ARRAY_NAME.fullmatch(values[0])
        return None if named else "file() needs the name of an array, as in HASH.npy"
    if name == "full":
        return None if isinstance(values[0], int | float | complex) else "full() needs a number"
    if not all(isinstance(each, int | float) and not math.isnan(each) for each in values):
        return f"the bounds of {name}() must be real numbers"
    return None


def helper_call(source: Source) -> Call:
    """The helper that makes the source's values, and what it takes after the shape and dtype.

    Bounds and values beyond the dtype are brought within it here, which keeps the helpers short.
    """
    name, args, kwargs = source.recipe
    dtype = source.type.dtype
    values = _values(source.recipe)
    if name == "literal":
        return Call(name, ([dtypes.fit(each, dtype) for each in args],))
    if name == "cycled":
        whole = len(args) == math.prod(source.type.shape)
        return Call("literal" if whole else name, (list(args),))
    if name == "full":
        return Call(name, (dtypes.fit(values[0], dtype),))
    if name == "file":
        return Call("array", (values[0],))
    seed = {"seed": kwargs.get("seed", 0) % 2**64}
    if not values:
        return Call("ascending" if name == "sorted" else name, (), seed)
    least, greatest = dtypes.limits(dtype)
    if name == "uniform" and dtypes.differentiable(dtype):
        return Call(name, tuple(float(min(max(each, least), greatest)) for each in values), seed)
    least, greatest = max(int(least), _DRAWABLE[0]), min(int(greatest), _DRAWABLE[1])
    low = math.ceil(min(max(values[0], least), greatest))
    high = min(max(values[1], least), greatest + 1)
    high = min(math.floor(high), greatest) + 1 if name == "uniform" else math.ceil(high)
    return Call(name if name in RANGES else "integers", (low, max(high, low + 1)), seed)


def _values(recipe: Call) -> list[Any]:
    named = _PARAMETERS[recipe.name][len(recipe.args) :]
    return [*recipe.args, *(recipe.kwargs[name] for name in named)]


def array_names(program: Program) -> list[str]:
    """The `.npy` files that must lie beside the graph, and beside its script."""
    names = (_values(each.recipe)[0] for each in program.sources if each.recipe.name == "file")
    return list(dict.fromkeys(names))


def wants_grad(source: Source) -> bool:
    """Whether the source gets a gradient. Its `grad` flag is ignored on integers and bools."""
    return source.grad and dtypes.differentiable(source.type.dtype)


def role(source: Source) -> str:
    """A constant with a gradient has to outlive the call, which makes it a weight."""
    return "weight" if source.role == "const" and wants_grad(source) else source.role


def row_major(shape: Sequence[int]) -> tuple[int, ...]:
    return dense_strides(shape, range(len(shape)))


def placement(source: Source) -> tuple[tuple[int, ...], int] | None:
    """Strides and offset, or None for a source that is row-major or has no strides at all."""
    if source.layout or (source.strides is None and not source.offset):
        return None
    return source.strides or row_major(source.type.shape), source.offset


def with_shape(source: Source, shape: Sequence[int]) -> Source:
    """The input for a step with other extents: its axes keep their order, and literals repeat."""
    if tuple(shape) == source.type.shape:
        return source
    old, strides, recipe = source.strides, None, source.recipe
    if old is not None and len(old) == len(shape):
        strides = dense_strides(shape, sorted(range(len(old)), key=lambda axis: -old[axis]))
    if recipe.name == "literal":
        values = recipe.args or (0,)
        recipe = Call("literal", tuple(values[i % len(values)] for i in range(math.prod(shape))))
    elif recipe.name == "file":
        recipe = Call("normal") if dtypes.differentiable(source.type.dtype) else Call("full", (0,))
    kind = TensorType(source.type.dtype, tuple(shape))
    return source._replace(type=kind, strides=strides, recipe=recipe)


def training(step: Call) -> tuple[int, float]:
    """The number of updates and the learning rate of a `train` step."""
    return step.kwargs.get("steps", 2), step.kwargs.get("rate", 0.1)


def volume(shape: Sequence[int]) -> int:
    """The number of elements, counting an extent of 0 as 1, as a sum over that axis would."""
    return math.prod(shape) or math.prod(extent or 1 for extent in shape)


def dense_strides(shape: Sequence[int], outermost_first: Sequence[int]) -> tuple[int, ...]:
    strides, size = [0] * len(shape), 1
    for axis in reversed(outermost_first):
        strides[axis] = size
        size *= max(shape[axis], 1)
    return tuple(strides)
