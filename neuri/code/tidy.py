"""Gives code a tidy numbering and layout, for a person to read."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator

from neuri.code import trees

_WIDTH = 88
_NUMBERED = re.compile(r"([A-Za-z]\w*?)\d+")
_STRING = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_TOKEN = re.compile(rf"{_STRING}|lambda\b[^:]*:| for .*? in |[\[\](){{}},]")
_DEFINES = ("def ", "class ", "@")


def renumbered(code: str, is_taken: Callable[[str], bool]) -> str:
    """With `v0` and `v1` for `v7` and `v3`. A library's name, such as `log2`, `is_taken`."""
    nodes = trees.walk(tree := ast.parse(code))
    own = (x.attr for x in nodes if isinstance(x, ast.Attribute) and isinstance(x.ctx, ast.Store))
    registered = (x.args[0] for x in nodes if isinstance(x, ast.Call) and _registers(x))
    names = [*filter(None, map(trees.bound_name, nodes)), *own]
    names += [str(each.value) for each in registered if isinstance(each, ast.Constant)]
    counts, new = Counter[str](), {}
    for name in dict.fromkeys(names):
        if (found := _NUMBERED.fullmatch(name)) and not is_taken(name):
            new[name] = f"{found[1]}{counts[found[1]]}"
            counts[found[1]] += 1
    for node in nodes:
        for field, value in ast.iter_fields(node):
            if isinstance(value, str):
                setattr(node, field, new.get(value, value))
            elif field in ("names", "kwd_attrs"):
                setattr(node, field, [new.get(each, each) for each in value])
    return ast.unparse(tree)


def _registers(call: ast.Call) -> bool:
    return bool(call.args) and getattr(call.func, "attr", "").startswith("register_")


def formatted(code: str) -> str:
    """The same syntax tree, with double quotes, short lines and blank lines round definitions."""
    tree, lines = ast.parse(code), list[str]()
    plain = ast.unparse(tree)
    for line in filter(None, plain.splitlines()):
        line = _with_double_quotes(line)
        if lines and not lines[-1].lstrip().startswith("@"):
            defines = line.lstrip().startswith(_DEFINES) and not lines[-1].endswith(":")
            lines += [""] * (defines + (defines and not line.startswith(" ")))
        is_short = len(line) <= _WIDTH
        lines += [_without_brackets(line)] if is_short else _wrapped(line)
    text = "\n".join(lines)
    try:  # The patterns above know nothing of nested f-strings, or of strings with several lines.
        return text if ast.dump(ast.parse(text)) == ast.dump(tree) else plain
    except SyntaxError:
        return plain


def _with_double_quotes(line: str) -> str:
    def requoted(found: re.Match[str]) -> str:
        return found[0] if '"' in found[0] else f'"{found[0][1:-1]}"'

    return re.sub(_STRING, requoted, line)


def _without_brackets(line: str) -> str:
    """`return a, b` for `return (a, b)`."""
    for start, stop, commas in _brackets(line):
        is_whole = line[:start].strip() == "return" and line[start] == "(" and stop == len(line) - 1
        if is_whole and commas and commas[-1] < stop - 1:
            return line[:start] + line[start + 1 : stop]
    return line


def _brackets(line: str) -> Iterator[tuple[int, int, list[int]]]:
    """Where each outermost pair opens and closes, and its own commas."""
    depth, start, commas = 0, 0, list[int]()
    for token in _TOKEN.finditer(line):
        if token[0] in "([{":
            depth += 1
            start, commas = (token.start(), []) if depth == 1 else (start, commas)
        elif token[0] in ")]}":
            depth -= 1
            if not depth:
                yield start, token.start(), commas
        elif token[0] == "," and depth == 1:
            commas.append(token.start())


def _wrapped(line: str) -> list[str]:
    """Opens up its longest pair of brackets."""
    start, stop, commas = max(_brackets(line), key=lambda x: x[1] - x[0], default=(0, 0, []))
    if len(line) <= _WIDTH or stop - start < 2:
        return [line]
    margin = line[: len(line) - len(line.lstrip())]
    parts = [line[start + 1 : stop]]
    if len(f"{margin}    {parts[0]}") > _WIDTH:
        ends = [start, *commas, stop - 1]
        parts = [line[ends[n] + 1 : ends[n + 1] + 1].strip() for n in range(len(ends) - 1)]
    inner = (each for part in parts if part for each in _wrapped(f"{margin}    {part}"))
    return [line[: start + 1], *inner, *_wrapped(margin + line[stop:])]
