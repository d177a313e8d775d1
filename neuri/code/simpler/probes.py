"""Watches an eager run of code: how many lines it takes, and what its expressions give."""

import ast
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, NamedTuple, TypeAlias

from neuri.code import trees, words
from neuri.code.grammar import dotted
from neuri.graph.program import Source

Span: TypeAlias = tuple[int, ...]

_PROBE = "probe_of_value"
_PROBED = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.BinOp, ast.UnaryOp, ast.BoolOp)
_ALSO_PROBED = (ast.Compare, ast.IfExp, ast.JoinedStr, ast.NamedExpr, *trees.COMPREHENSIONS)
_LONGEST_LITERAL = 40


class Seen(NamedTuple):
    """The first value of an expression."""

    kind: str  # The name of its type, or `tensor`.
    literal: str | None = None
    source: Source | None = None  # An input like it, for a tensor.


class TooLong(BaseException):
    """The run went past its number of lines. Code cannot name this to catch it."""


def span(node: ast.AST) -> Span:
    return tuple(getattr(node, name, 0) or 0 for name in ast.expr._attributes)


def probed(code: str) -> str:
    """The code with its expressions passed through a function that a `Watch` sees."""
    tree = ast.parse(code)
    parents = trees.parents(tree)
    own = set(filter(None, map(trees.bound_name, parents)))

    class Wrapper(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            if isinstance(node, ast.pattern | ast.arg):
                return node
            wanted = isinstance(node, ast.expr) and _can_probe(node, parents[node], own)
            self.generic_visit(node)
            place = ast.Constant(span(node))  # type: ignore[arg-type]
            return ast.Call(trees.load(_PROBE), [place, node], []) if wanted else node  # type: ignore[list-item]

    return f"def {_PROBE}(place, value):\n    return value\n{ast.unparse(Wrapper().visit(tree))}"


def _can_probe(node: ast.expr, parent: ast.AST, own: set[str]) -> bool:
    """The grammar wants some expressions just as they are, such as `torch.nn` and `type(x)`."""
    is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    if not (is_read and isinstance(node, (*_PROBED, *_ALSO_PROBED, *trees.DISPLAYS))):
        return False
    if isinstance(parent, ast.ClassDef | ast.FunctionDef) or getattr(parent, "func", 0) is node:
        return False
    if getattr(parent, "format_spec", 0) is node:
        return False
    if (path := dotted(node)) and path.partition(".")[0] not in own:
        return False
    if isinstance(node, ast.Call):
        return dotted(node.func) not in ("type", words.DATACLASS)
    is_constant = isinstance(node, ast.UnaryOp) and isinstance(node.operand, ast.Constant)
    is_index = isinstance(node, ast.Tuple) and isinstance(parent, ast.Subscript)
    return not (is_constant or is_index)


class Watch:
    def __init__(self, most_lines: float, source_of: Callable[[Any], Source | None]) -> None:
        """`source_of` gives None for what is no tensor."""
        self.lines = 0
        self.seen: dict[Span, Seen] = {}
        self._most_lines = most_lines
        self._source_of = source_of

    @contextmanager
    def running(self) -> Iterator[None]:
        before = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(before)

    def _on_call(self, frame: FrameType, _event: str, _argument: Any) -> Any:
        if frame.f_code.co_name != _PROBE:
            return self._on_line if "Model" in frame.f_globals else None
        place, value = frame.f_locals["place"], frame.f_locals["value"]
        if place not in self.seen:
            source = self._source_of(value)
            kind = "tensor" if source else type(value).__name__
            self.seen[place] = Seen(kind, _literal(value), source)
        return None

    def _on_line(self, _frame: FrameType, event: str, _argument: Any) -> Any:
        self.lines += event == "line"
        if self.lines > self._most_lines:
            raise TooLong
        return self._on_line


def _literal(value: Any) -> str | None:
    if not _is_plain(value, depth=3):
        return None
    text = repr(value).replace("inf", "1e999") if type(value) is float else repr(value)
    return text if len(text) <= _LONGEST_LITERAL and "nan" not in text else None


def _is_plain(value: Any, depth: int) -> bool:
    if type(value) in (list, tuple, dict):
        parts = [*value, *value.values()] if type(value) is dict else value
        return depth > 0 and all(_is_plain(each, depth - 1) for each in parts)
    if type(value) is int:
        return value.bit_length() <= 64
    return value is None or type(value) in (bool, float, str)
