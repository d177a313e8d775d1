"""Which variables can be used where. A name tells its kind, so a program's text is all that a
mutator needs: `list_i3` is a list of ints, `self.t4` a tensor, and `F5` a global float."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from neuri.code.grammar import dotted

_NUMBERED = re.compile(r"(?:.*\.)?([a-z_]+|[A-Z_]+)\d+")
# Whatever its class, a variable of the kind `obj` has these attributes.
_FIELDS = {"count": "i", "data": "t"}
_OWN_SCOPE = (ast.FunctionDef, ast.Lambda, ast.ClassDef, ast.comprehension)


class Variable(NamedTuple):
    kind: str
    text: str


def kind_of(text: str) -> str | None:
    match = _NUMBERED.fullmatch(text)
    return match[1].lower() if match else None


def variables(target: ast.AST) -> Iterator[Variable]:
    """Those that an assignment's target, a list of parameters or a definition binds."""
    if isinstance(target, ast.Tuple | ast.List | ast.Starred | ast.arguments):
        for child in ast.iter_child_nodes(target):
            if not isinstance(target, ast.arguments) or isinstance(child, ast.arg):
                yield from variables(child)
        return
    text = dotted(target) or getattr(target, "arg", None) or getattr(target, "name", "")
    if text and (kind := kind_of(text)):
        yield Variable(kind, text)
        if kind == "obj":
            yield from (Variable(each, f"{text}.{name}") for name, each in _FIELDS.items())


def bound_by(statement: ast.stmt) -> list[Variable]:
    """Those that are sure to have a value of their kind after it, which None is not."""
    if isinstance(statement, ast.Assign) and getattr(statement.value, "value", "") is not None:
        return [each for target in statement.targets for each in variables(target)]
    return list(variables(statement)) if isinstance(statement, ast.FunctionDef) else []


@dataclass(frozen=True)
class Scope:
    own: list[Variable] = field(default_factory=list)  # Without the model's state and the globals.
    has_model: bool = False  # `self` is the model.
    in_init: bool = False
    depth: int = 0  # Of generated blocks.
    # In a loop, `try` or generator, where a compiler that stops tracing gives up the whole frame.
    is_fragile: bool = False

    def inner(self, *targets: ast.AST, is_fragile: bool = False) -> "Scope":
        added = [each for target in targets for each in variables(target)]
        return replace(self, own=[*self.own, *added], is_fragile=self.is_fragile or is_fragile)


def assigned(node: ast.AST) -> Iterator[str]:
    """The names that it assigns or defines in the function that it stands in."""
    if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        yield node.id
    elif isinstance(node, ast.FunctionDef):
        yield node.name
    elif not isinstance(node, _OWN_SCOPE):
        for child in ast.iter_child_nodes(node):
            yield from assigned(child)


def declare(node: ast.AST, outer: frozenset[str] = frozenset()) -> None:
    """Writes the `global` and `nonlocal` statements anew. No name is used for two variables."""
    if isinstance(node, ast.FunctionDef):
        body = [each for each in node.body if not isinstance(each, ast.Global | ast.Nonlocal)]
        parameters = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
        names = {name for each in body for name in assigned(each)} - parameters - {"_"}
        declared = {
            name for each in node.body if isinstance(each, ast.Global) for name in each.names
        }
        shared = {name for name in names if name.isupper() or name in declared}
        enclosing = sorted(names & outer - shared)
        node.body = [
            *([ast.Global(sorted(shared))] if shared else []),
            *([ast.Nonlocal(enclosing)] if enclosing else []),
            *(body or [ast.Pass()]),
        ]
        outer |= (names | parameters) - shared
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            declare(child, outer)
