"""Finds the tensors in whatever a model takes or returns."""

import dataclasses
import inspect
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from typing import Any

import numpy as np

_CONTAINERS = (Mapping, list, tuple, deque)


def leaves(value: Any, flatten: Callable[[Any], Iterable[Any]], kept: Any) -> list[Any]:
    """What `flatten` lists, with each dataclass or other ordinary object replaced by its parts.

    `flatten` is the library's own, as `tf.nest.flatten`, and so decides the order wherever it can.
    Instances of the classes `kept`, such as tensors, are never opened. Nor is an object that shows
    no parts, such as a generator: it is listed as it is.
    """
    found = []
    opened: dict[int, Any] = {}  # An object may refer to itself.

    def visit(value: Any) -> None:
        for leaf in flatten(value):
            parts = None if isinstance(leaf, kept) else _parts(leaf)
            if parts is None:
                found.append(leaf)
            elif isinstance(leaf, _CONTAINERS) or id(leaf) not in opened:
                opened[id(leaf)] = leaf
                visit(parts)

    visit(value)
    return found


def is_numeric(leaf: Any) -> bool:
    """Whether it is a number, or a NumPy array of them."""
    if isinstance(leaf, np.ndarray | np.generic):
        return leaf.dtype.kind in "biufc"
    return isinstance(leaf, int | float | complex)


def type_names(skipped: Iterable[Any]) -> set[str]:
    """The types of the results that were not compared, to tell the user. None is left out."""
    return {type(each).__name__ for each in skipped if each is not None}


def _parts(value: Any) -> list[Any] | None:
    if isinstance(value, _CONTAINERS):
        return list(value.values() if isinstance(value, Mapping) else value)
    is_code = inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value)
    if is_code or isinstance(value, Enum) or is_numeric(value):
        return None
    # The state is a dict of attributes, or a pair of them if the class has slots.
    state = object.__getstate__(value)
    groups: Any = state if isinstance(state, tuple) else (state,)
    attributes = {name: part for group in groups for name, part in (group or {}).items()}
    fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    # A compiler may set the attributes in another order than the model does.
    names = dict.fromkeys([*(field.name for field in fields), *sorted(attributes)])
    return [attributes[name] for name in names if name in attributes] or None
