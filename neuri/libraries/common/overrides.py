"""Overrides: the values that `--set` gives to a compiler's own settings."""

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from neuri.errors import UserError, not_among

Overrides: TypeAlias = Mapping[str, Any]  # By the settings' full names.


class Setting(NamedTuple):
    name: str  # In full, such as `torch._inductor.config.cpp.simdlen`.
    short: tuple[str, ...] = ()  # Other names for it. Of two settings, the first listed has them.
    kind: type | None = None  # `bool` or `int`, if it is known to take no text.


def read(texts: Iterable[str]) -> dict[str, Any]:
    """From `KEY=VALUE`. A value is a Python literal, or else a string."""
    values = {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals):
            raise UserError(f"--set takes KEY=VALUE, and not {text!r}")
        try:
            values[key] = ast.literal_eval(value)
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            values[key] = value
        try:
            ast.literal_eval(repr(values[key]))
        except (ValueError, SyntaxError) as error:  # As for 1e999, which is spelt `inf`.
            raise UserError(f"--set {key}: a script could not spell {value}") from error
    return values


def spelt(overrides: Overrides) -> tuple[str, ...]:
    """The inverse of `read`."""
    return tuple(f"{key}={value!r}" for key, value in sorted(overrides.items()))


def resolved(texts: Iterable[str], settings: Sequence[Setting]) -> dict[str, Any]:
    """By full names. Raises UserError for an unknown key, or text where none belongs."""
    known = {name: each for each in reversed(settings) for name in (each.name, *each.short)}
    overrides = {}
    for key, value in _flat(read(texts), known):
        if key not in known:
            raise not_among(f"unknown setting {key!r}", key, known)
        setting = known[key]
        # The string "false" would turn a setting on.
        if setting.kind and isinstance(value, str):
            wanted = "True or False" if setting.kind is bool else "a number"
            raise UserError(f"--set {key} takes {wanted}, and not {value!r}")
        overrides[setting.name] = value
    return overrides


def _flat(values: Overrides, known: Mapping[str, Setting]) -> Iterator[tuple[str, Any]]:
    """TOML reads `cpp.simdlen = 256` as a table `cpp`."""
    for key, value in values.items():
        if key not in known and isinstance(value, dict) and value:
            yield from _flat({f"{key}.{name}": each for name, each in value.items()}, known)
        else:
            yield key, value


def after_imports(script: str, statements: Sequence[str]) -> str:
    if not statements:
        return script
    imports = [x for x in ast.parse(script).body if isinstance(x, ast.Import | ast.ImportFrom)]
    lines, end = script.split("\n"), imports[-1].end_lineno
    return "\n".join([*lines[:end], "", *statements, *lines[end:]])


def rewritten(script: str, rewrite: Callable[[ast.stmt], list[str] | None]) -> str:
    """With other lines in the place of each simple statement for which `rewrite` gives any."""
    lines = script.split("\n")
    simple = (x for x in ast.walk(ast.parse(script)) if isinstance(x, ast.Assign | ast.Return))
    for statement in sorted(simple, key=lambda each: -each.lineno):
        if (new := rewrite(statement)) is not None:
            indent = " " * statement.col_offset
            lines[statement.lineno - 1 : statement.end_lineno] = [indent + each for each in new]
    return "\n".join(lines)
