"""Writes a graph's arguments as Python. Strings are always quoted, so none can become code."""

import keyword
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from neuri.graph.program import Argument, DType, Name, Ref


@dataclass(frozen=True, slots=True)
class Speller:
    """In each method, `names[i]` is the expression for tensor `i`."""

    dtype: Callable[[str], str] = '"{}"'.format  # The library's expression for a dtype's name.

    def value(self, argument: Argument, names: Sequence[str] = ()) -> str:
        match argument:
            case Ref(index):
                return names[index]
            case DType(name):
                return self.dtype(name)
            case Name(path):
                return path
            case float() if not math.isfinite(argument):
                return f'float("{argument}")'
            case complex():
                return f"complex({self.value(argument.real)}, {self.value(argument.imag)})"
            case str() if argument.isprintable() and not {'"', "\\"} & set(argument):
                return f'"{argument}"'
            case list():
                return f"[{self.arguments(argument, {}, names)}]"
            case tuple():
                return f"({self.arguments(argument, {}, names)}{',' if len(argument) == 1 else ''})"
            case slice():
                bounds = (argument.start, argument.stop, argument.step)
                return f"slice({self.arguments(bounds, {}, names)})"
        return "..." if argument is ... else repr(argument)

    def arguments(
        self, args: Sequence[Argument], kwargs: Mapping[str, Argument], names: Sequence[str] = ()
    ) -> str:
        parts = [self.value(each, names) for each in args]
        for key, each in kwargs.items():
            plain = key.isascii() and key.isidentifier() and not keyword.iskeyword(key)
            text = self.value(each, names)
            parts.append(f"{key}={text}" if plain else f"**{{{self.value(key)}: {text}}}")
        return ", ".join(parts)


def block(header: str, statements: Iterable[str]) -> str:
    lines = (line for statement in statements for line in statement.split("\n"))
    return "\n".join([header, *(f"    {line}" if line else "" for line in lines)])


def tuple_of(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) > 1 else f"({names[0]},)" if names else "()"


def nested(values: list[Any], shape: Sequence[int]) -> Any:
    """Row-major values as lists of lists. No extent may be 0."""
    if not shape:
        return values[0]
    size = len(values) // shape[0]
    return [nested(values[row * size : (row + 1) * size], shape[1:]) for row in range(shape[0])]
