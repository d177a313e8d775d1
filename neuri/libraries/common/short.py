"""Lays out a short script: a reproducer as a person would write it in a bug report."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from neuri.libraries.common.carried import helper_source
from neuri.libraries.common.reproducer import heading
from neuri.stages.stage import HANG_SECONDS, Claim

WIDTH = 100
# A tensor of up to so many elements is written out, unless one seeded call makes it.
LISTED = 32
# The same, if such a call does.
FEW = 12

_STRING = r'"(?:[^"\\]|\\.)*"|\'(?:[^\'\\]|\\.)*\''
# A tensor's name in emitted code, but not a keyword such as `x1=`.
_NUMBERED = re.compile(rf"{_STRING}|(?<![\w.])([xtwc]\d+)\b(?!=\S)")
_LETTERS = {"x": "xyz", "t": "abcdeghjkmrs", "w": "w", "c": ["const"]}


def assembled(
    claim: Claim,
    imports: Sequence[str],
    definitions: Sequence[str],
    main: Sequence[str],
    helpers: Iterable[str],
    verbatim: bool = False,
) -> str:
    """`helpers` are modules to carry from. With `verbatim`, the definitions are a graph's code."""
    if claim.kind == "hang":
        imports = ["import faulthandler", *imports]
        main = [f"faulthandler.dump_traceback_later({HANG_SECONDS}, exit=True)", *main]
    own = "\n\n\n".join([*([] if verbatim else definitions), "\n".join(main)])
    own = "\n".join(map(wrapped, (own if verbatim else lettered(own)).split("\n")))
    code = "\n\n\n".join([*(definitions if verbatim else []), own])
    carried = helper_source(code, *helpers)
    gap = "\n\n\n" if carried or definitions else "\n\n"
    return heading(claim) + "\n".join(imports) + gap + "\n\n\n".join([*carried, code]) + "\n"


def lettered(code: str) -> str:
    """With `x` and `y` for the inputs `x0` and `x3`, and so on, if there are enough letters."""
    found = [name for each in _NUMBERED.finditer(code) if (name := each[1])]
    names: dict[str, str] = {}
    for kind, letters in _LETTERS.items():
        numbered = sorted({each for each in found if each[0] == kind}, key=lambda x: int(x[1:]))
        if len(numbered) <= len(letters):
            names |= zip(numbered, letters, strict=False)
    return _NUMBERED.sub(lambda each: names.get(each[1], each[0]), code)


def with_last_inlined(statements: Sequence[str], name: str) -> tuple[list[str], str]:
    """The statements, and an expression for `name`: its own, if the last statement only sets it."""
    if statements and statements[-1].startswith(f"{name} = "):
        return [*statements[:-1]], statements[-1].removeprefix(f"{name} = ")
    return [*statements], name


def packed(expressions: Sequence[str]) -> str:
    return f"({', '.join(expressions)}{',' * (len(expressions) == 1)})"


def as_operand(expression: str) -> str:
    """In brackets, unless a method can be called on it as it is."""
    return f"({expression})" if _is_compound(expression) else expression


def _is_compound(expression: str) -> bool:
    return expression.startswith(("-", "+", "~")) or any(
        depth == 0 for _, depth in _places(expression, " ")
    )


def wrapped(line: str) -> str:
    """Broken after commas inside brackets, the outermost that fill half a line."""
    indent, lines, opened = " " * (len(line) - len(line.lstrip()) + 4), [], 0
    while len(line) > WIDTH:
        commas = [(at, opened + depth) for at, depth in _places(line, ", ") if at < WIDTH]
        commas = [each for each in commas if each[1] > 0]
        if not commas:
            break
        at, opened = min(commas, key=lambda each: (each[0] < WIDTH // 2, each[1], -each[0]))
        lines.append(line[: at + 1])
        line = indent + line[at + 2 :]
    return "\n".join([*lines, line])


def _places(line: str, text: str) -> list[tuple[int, int]]:
    """Where the text is, outside strings and comments, and inside how many brackets."""
    found, depth = [], 0
    for token in re.finditer(rf"{_STRING}|#.*|[][(){{}}]|{text}", line):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == text:
            found.append((token.start(), depth))
    return found


def fewest_digits(value: Any, stored: Callable[[float], float]) -> Any:
    """The shortest number that a tensor stores as `value`, such as 0.1 for 0.10000000149."""
    if isinstance(value, complex):
        return complex(fewest_digits(value.real, stored), fewest_digits(value.imag, stored))
    if not isinstance(value, float):
        return value
    tries = (float(f"{value:.{digits}g}") for digits in range(1, 17))
    return next((each for each in tries if stored(each) == value), value)
