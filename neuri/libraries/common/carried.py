"""Copies helper functions and classes into scripts, so that those need no neuri."""

import ast
from functools import cache, lru_cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple


class _Definition(NamedTuple):
    text: str  # Without annotations.
    uses: frozenset[str]


def helper_source(code: str, *modules: str) -> list[str]:
    """The definitions of the modules that `code` uses, directly or not. It imports no module."""
    known = {name: found for module in modules for name, found in _definitions(module).items()}
    needed: set[str] = set()
    waiting = known.keys() & _uses(ast.parse(code))
    while waiting:
        name = waiting.pop()
        needed.add(name)
        waiting |= (known[name].uses & known.keys()) - needed
    return [each.text for name, each in known.items() if name in needed]


def defined_names(module: str) -> set[str]:
    """Of its functions and classes. It imports no module."""
    return set(_definitions(module))


@lru_cache(maxsize=1024)
def evaluated(expression: str, modules: tuple[str, ...]) -> Any:
    """The value of an expression of our own, as a script that carries the modules would find it."""
    names = {name: each for module in modules for name, each in vars(import_module(module)).items()}
    return eval(expression, names)


def _uses(tree: ast.AST) -> frozenset[str]:
    """The names that the code calls, or reads and never binds."""
    called: set[str] = set()
    read: set[str] = set()
    bound: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            (read if isinstance(node.ctx, ast.Load) else bound).add(node.id)
        elif isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            called.add(node.func.id)
    return frozenset(called | (read - bound))


class _Unannotating(ast.NodeTransformer):
    def visit_arg(self, node: ast.arg) -> ast.arg:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if node.value is None:
            return node
        return ast.copy_location(ast.Assign([node.target], node.value), node)


@cache
def _definitions(module: str) -> dict[str, _Definition]:
    spec = find_spec(module)
    assert spec and spec.origin, module
    text = Path(spec.origin).read_text()
    lines = text.splitlines()
    found = {}
    for definition in ast.parse(text).body:
        if not isinstance(definition, ast.FunctionDef | ast.ClassDef):
            continue
        inner = (node for statement in definition.body for node in ast.walk(statement))
        has_annotated_body = any(getattr(node, "annotation", None) for node in inner)
        _Unannotating().visit(definition)
        if isinstance(definition, ast.ClassDef) or has_annotated_body:
            source = ast.unparse(definition)
        else:  # The body is taken as it is written, to keep its comments.
            decorators = [f"@{ast.unparse(each)}" for each in definition.decorator_list]
            header = f"def {definition.name}({ast.unparse(definition.args)}):"
            first = definition.body[0]
            start = min(each.lineno for each in (first, *getattr(first, "decorator_list", ())))
            source = "\n".join([*decorators, header, *lines[start - 1 : definition.end_lineno]])
        found[definition.name] = _Definition(source, _uses(definition))
    return found
