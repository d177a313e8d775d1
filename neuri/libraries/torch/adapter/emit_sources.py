"""The expressions that make a graph's sources."""

import math
from collections.abc import Callable
from typing import TypeAlias

from neuri.graph.program import SCALAR, DType, Source
from neuri.libraries.common import recipes
from neuri.libraries.common.syntax import nested
from neuri.libraries.torch.adapter import kinds, syntax

Spell: TypeAlias = Callable[[Source], str]  # Such as `source_expression`.

# A compiler folds a constant that is written out as a list, but it is slow to trace a long one.
_LISTED_ELEMENTS = 64


def source_expression(source: Source) -> str:
    """The code that makes the tensor, with its strides and layout, but no gradient flag."""
    values = _values(source)
    if source.layout == SCALAR:
        name, args, _ = recipes.helper_call(source)
        kind = {"bool": bool, "int64": int, "float64": float}[source.type.dtype]
        return syntax.value(kind(args[0])) if name == "full" else f"{values}.item()"
    if placement := recipes.placement(source):
        strides, offset = placement
        options = {"offset": offset} if offset else {}
        return f"strided({values}, {syntax.arguments([strides], options)})"
    return _with_layout(values, source)


def constant(
    source: Source, attribute: str, spell: Spell = source_expression
) -> tuple[str | None, str]:
    """What `__init__` keeps in `attribute`, if anything, and how `forward` makes the constant.

    A generator or a file cannot be traced, so those values are fetched beforehand.
    """
    dtype, shape = source.type
    if placement := recipes.placement(source):
        kept = f"storage_of({_values(source)}, {syntax.arguments(placement, {})})"
        return kept, f"{attribute}.clone().as_strided({syntax.arguments((shape, *placement), {})})"
    if source.recipe.name in ("full", "literal") or 0 in shape:
        return None, spell(source)
    # TorchScript makes no tensor from a list of complex numbers.
    if math.prod(shape) <= _LISTED_ELEMENTS and not dtype.startswith("complex"):
        made = f"torch.tensor({attribute}, dtype=torch.{dtype})"
        return f"{_values(source)}.tolist()", _with_layout(made, source)
    return _values(source), _with_layout(f"{attribute}.clone()", source)


def _values(source: Source) -> str:
    name, args, kwargs = recipes.helper_call(source)
    dtype, shape = DType(source.type.dtype), source.type.shape
    if 0 in shape:
        return f"torch.zeros({syntax.arguments([shape], {'dtype': dtype})})"
    if name == "full":
        return f"torch.full({syntax.arguments((shape, *args), {'dtype': dtype})})"
    if name == "literal":
        return f"torch.tensor({syntax.arguments([nested(args[0], shape)], {'dtype': dtype})})"
    return f"{name}({syntax.arguments((shape, dtype, *args), kwargs)})"


def _with_layout(dense: str, source: Source) -> str:
    if source.layout == SCALAR:
        return f"{dense}.item()"
    return kinds.LAYOUTS[source.layout].format(dense) if source.layout else dense
