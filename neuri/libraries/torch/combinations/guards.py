"""The combinations of Dynamo's guards."""

from collections.abc import Iterable, Iterator
from typing import Any

import sympy


def made(guards: Iterable[Any], of_shapes: Iterable[Any]) -> Iterator[str]:
    """Each kind of guard with its kind of source, such as an attribute of a closure's cell."""
    for guard in guards:
        source = guard.originating_source
        kinds = (type(each).__name__ for each in (source, getattr(source, "base", None)))
        yield f"guard {guard.create_fn_name()} on {' of '.join(kinds)}"
    for guard in of_shapes:
        yield f"guard on extents: {functions_in(guard.expr)}"


def functions_in(expression: Any) -> str:
    """Such as `Eq Mod` for `Eq(Mod(s0, 2), 0)`."""
    parts = sympy.preorder_traversal(expression)
    return " ".join(sorted({type(each).__name__ for each in parts if each.args}))
