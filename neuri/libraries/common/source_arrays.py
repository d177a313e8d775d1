"""A source as a numpy array, and as the expression that makes the same array in a script.

Strides and layouts are left to the libraries that have them. Importing this does not import numpy.
"""

from collections.abc import Callable
from typing import Any

from neuri.errors import UserError
from neuri.graph import array_path
from neuri.graph.program import Source
from neuri.libraries.common import recipes
from neuri.libraries.common.syntax import Speller, nested

HELPERS = "neuri.libraries.common.values"  # For `carried.helper_source`.

_PLAIN = Speller()


def values_of(source: Source) -> Any:
    """The source's elements, dense and row-major."""
    import numpy as np

    from neuri.libraries.common import values

    if problem := recipes.problem(source):
        raise UserError(problem)
    name, args, kwargs = recipes.helper_call(source)
    dtype, shape = source.type
    if name == "full":
        return np.full(shape, args[0], dtype)
    if name == "literal":
        return np.array(args[0], dtype).reshape(shape)
    if name != "array":
        return getattr(values, name)(shape, dtype, *args, **kwargs)
    return read_array(args[0], shape, lambda array: array.astype(dtype))


def read_array(name: str, shape: tuple[int, ...], convert: Callable[[Any], Any]) -> Any:
    """The `.npy` file of a `file` recipe, after `convert`."""
    import numpy as np

    path = array_path(name)
    try:
        return convert(np.load(path).reshape(shape))
    except (OSError, EOFError, ValueError, TypeError) as error:
        raise UserError(f"{path} is not an array of shape {list(shape)}: {error}") from error


def expression(source: Source) -> str:
    """The code for the source's array. It may call `HELPERS`, and the emitted `array`."""
    name, args, kwargs = recipes.helper_call(source)
    dtype, shape = source.type
    if 0 in shape:
        return f"np.zeros({_PLAIN.arguments((shape, dtype), {})})"
    if name == "full":
        return f"np.full({_PLAIN.arguments((shape, *args, dtype), {})})"
    if name == "literal":
        return f"np.array({_PLAIN.arguments((nested(args[0], shape), dtype), {})})"
    return f"{name}({_PLAIN.arguments((shape, dtype, *args), kwargs)})"


def key_of(source: Source) -> tuple[Any, ...]:
    """A cache key for the source's values. In a repr, -0.0 differs from 0.0 and NaN equals NaN."""
    name, args, kwargs = source.recipe
    return source.type, name, repr(args), repr(kwargs)
