"""The functions and statements of a Python file, and the names that they mention."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef
_NAMESPACES = ("aten", "prims", "torch", "F", "mkldnn", "raw_ops")


class Function(NamedTuple):
    """An outermost function or method. Those inside it count as its parts."""

    owner: str  # Its class, if any.
    node: ast.FunctionDef | ast.AsyncFunctionDef

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def span(self) -> range:
        return span_of(self.node)

    def statements(self) -> list[ast.stmt]:
        """Those that run when it is called, in order."""
        inner = (x for each in self.node.body for x in ast.walk(each) if isinstance(x, ast.stmt))
        return sorted(filter(_runs, inner), key=lambda each: each.lineno)

    def statement_at(self, line: int) -> ast.stmt | None:
        """The innermost. A changed signature or decorator counts as the first of the body."""
        statements = self.statements()
        around = [each for each in statements if line in span_of(each)]
        found = around[-1] if around else self.node
        # As for `else:`, which is inside a statement and yet before the block that it opens.
        inner = [x for x in statements if x.lineno > line and x.lineno in span_of(found)]
        is_header = line < getattr(found, "body", [found])[0].lineno
        return (
            inner[0]
            if inner and (isinstance(found, _FUNCTIONS) or not is_header)
            else (around[-1] if around else None)
        )


class Outline:
    def __init__(self, source: bytes) -> None:
        """Raises SyntaxError."""
        self.functions: list[Function] = []
        self.on_import: list[ast.stmt] = []  # The simple statements outside all functions.
        self._lines = source.decode(errors="replace").split("\n")
        with warnings.catch_warnings(action="ignore"):
            self._tree = ast.parse(source)
        self._read(self._tree, "")

    def _read(self, parent: ast.AST, owner: str) -> None:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, _FUNCTIONS):
                self.functions.append(Function(owner, node))
            elif isinstance(node, ast.stmt) and not hasattr(node, "body"):
                self.on_import += filter(_runs, [node])
            elif not isinstance(node, ast.expr):
                self._read(node, node.name if isinstance(node, ast.ClassDef) else owner)

    def is_code(self, line: int) -> bool:
        """Whether it is no blank line, comment or docstring."""
        prose = (x for x in ast.walk(self._tree) if isinstance(x, ast.Expr) and not _runs(x))
        is_bare = self._lines[line - 1].strip()[:1] in ("", "#")
        return not is_bare and not any(line in span_of(each) for each in prose)

    def function_at(self, line: int) -> Function | None:
        return next((each for each in self.functions if line in each.span), None)

    def mentions(self, node: ast.stmt, names: Iterable[str]) -> bool:
        span = span_of(node)
        text = " ".join(self._lines[span.start - 1 : span.stop - 1])
        return not set(re.findall(r"\w+", text)).isdisjoint(names)

    def users(self, names: Iterable[str]) -> list[Function]:
        return [each for each in self.functions if self.mentions(each.node, names)]


def span_of(node: ast.stmt) -> range:
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    return range(first, (node.end_lineno or first) + 1)


def _runs(node: ast.stmt) -> bool:
    is_prose = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return not (is_prose or isinstance(node, ast.Global | ast.Nonlocal))


def assigned_by(statement: ast.stmt) -> set[str]:
    nodes = ast.walk(statement)
    return {x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}


def operators_in(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """Such as `gelu` for `aten.gelu.default`."""
    for node in (each for root in nodes for each in ast.walk(root)):
        match node:
            case ast.Attribute(ast.Name(space) | ast.Attribute(attr=space), name):
                if space in _NAMESPACES and name not in (*_NAMESPACES, "ops", "Tensor"):
                    yield name


def words_for(function: Function, line: int) -> set[str]:
    """What a program that reaches the line may well contain, if the function interprets Python."""
    words = {re.sub(r"^_*(call|method|handle|tp|nb|sq|mp)_|_impl$", "", function.name)}
    owner = function.owner.removesuffix("Variable")
    words.update([owner, *re.findall(r"[A-Z][a-z]+", owner)])  # As in `FunctoolsPartial`.
    for node in ast.walk(function.node):
        if isinstance(node, ast.If) and node.lineno <= line <= span_of(node.body[-1])[-1]:
            for each in ast.walk(node.test):
                if isinstance(each, ast.Constant) and isinstance(each.value, str):
                    words.add(each.value)
    return {word.lower().strip("_") for word in words} - {"", "method", "function", "torch"}
