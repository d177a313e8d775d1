"""Edits and queries on syntax trees of code."""

import ast
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias, TypeVar

from neuri.code import words
from neuri.code.grammar import dotted

N = TypeVar("N", bound=ast.AST)
# What takes the place of each node: another, several statements, or nothing.
Edit: TypeAlias = Mapping[Any, ast.AST | list[ast.stmt] | None]

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
DISPLAYS = (ast.List, ast.Tuple, ast.Set, ast.Dict)
SCOPES = (ast.FunctionDef, ast.Lambda, ast.ClassDef, *COMPREHENSIONS)
_BLOCKS = ("body", "orelse", "finalbody")


def edited(node: N, edit: Edit) -> N:
    """A copy with the edit made. Nodes keep their positions, and an empty body gets `pass`."""
    copy: N = _copy(node, edit)
    return copy


def _copy(node: Any, edit: Edit) -> Any:
    if isinstance(node, list):
        copies = []
        for each in node:
            made = _copy(each, edit)
            if isinstance(made, list):
                copies += made
            elif made is not None or each is None:
                copies.append(made)
        return copies
    if not isinstance(node, ast.AST):
        return node
    if node in edit:
        return _copy(edit[node], edit)
    if not (node._fields or isinstance(node, ast.stmt)):
        return node
    fields = {name: _copy(getattr(node, name, None), edit) for name in node._fields}
    if isinstance(node, ast.Dict):  # An entry goes with its value.
        keys = zip(node.keys, node.values, strict=True)
        fields["keys"] = [_copy(key, edit) for key, value in keys if edit.get(value, 1) is not None]
    if isinstance(node, ast.Try) and not fields["handlers"]:
        fields["body"], fields["orelse"] = fields["body"] + fields["orelse"], []
        if not fields["finalbody"]:
            return fields["body"]
    if fields.get("body") == []:
        fields["body"] = [ast.Pass()]
    copy = type(node)(**fields)
    for name in node._attributes:
        setattr(copy, name, getattr(node, name, 0))
    return copy


def walk(node: ast.AST) -> list[ast.AST]:
    """In the order of the text, each node before its parts."""
    found, waiting = [], [node]
    while waiting:
        found.append(each := waiting.pop())
        waiting += reversed(children(each))
    return found


def children(node: ast.AST) -> list[ast.AST]:
    """Without operators and contexts, which all trees share."""
    return [x for x in ast.iter_child_nodes(node) if x._fields or isinstance(x, ast.stmt)]


def within(scope: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a scope. Of the scopes inside it, only the outermost node."""
    for child in children(scope):
        yield child
        if not isinstance(child, SCOPES):
            yield from within(child)


def parents(tree: ast.AST) -> dict[ast.AST, ast.AST]:
    return {child: node for node in walk(tree) for child in children(node)}


def blocks(node: ast.AST) -> list[list[ast.stmt]]:
    """The lists of statements that it has itself."""
    found = (getattr(node, name, None) for name in _BLOCKS)
    return [each for each in found if each and isinstance(each, list)]


def method(tree: ast.Module, name: str) -> ast.FunctionDef | None:
    """That of the class `Model`."""
    models = (x for x in tree.body if isinstance(x, ast.ClassDef) and x.name == "Model")
    members = (each for model in models for each in model.body)
    return next((x for x in members if isinstance(x, ast.FunctionDef) and x.name == name), None)


def bound_name(node: ast.AST) -> str | None:
    """The name that this one node assigns or defines."""
    match node:
        case ast.Name(name, ast.Store()) | ast.arg(name) | ast.ExceptHandler(name=name):
            return name
        case ast.FunctionDef(name) | ast.ClassDef(name) | ast.MatchMapping(rest=name):
            return name
        case ast.MatchAs(name=name) | ast.MatchStar(name):
            return name
    return None


def weight_number(node: ast.AST) -> ast.Constant | None:
    """The `0` of `weight(0)`."""
    is_weight = isinstance(node, ast.Call) and dotted(node.func) == words.WEIGHT
    number = node.args[0] if is_weight and isinstance(node, ast.Call) else None
    return number if isinstance(number, ast.Constant) else None


def expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def assignment(name: str, value: ast.expr) -> ast.Assign:
    return ast.Assign([ast.Name(name, ast.Store())], value, lineno=0)
