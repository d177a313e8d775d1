"""Renames the variables and attributes whose names the grammar refuses, by adding a digit."""

import ast
import builtins
from itertools import count

from neuri.code import trees, words
from neuri.code.grammar import dotted
from neuri.code.simpler.names import defined_by
from neuri.code.words import Vocabulary

_WITH_FIELDS = ("SimpleNamespace", "replace")  # Their keywords name attributes.


def rename(tree: ast.Module, vocabulary: Vocabulary) -> None:
    """Changes the tree. It goes by names alone, so it can mistake one for another."""
    nodes = trees.walk(tree)
    taken = {x for node in nodes for _, x in ast.iter_fields(node) if isinstance(x, str)}

    def fresh(name: str) -> str:
        stem = name.lstrip("_") or "name"
        new = next(f"{stem}{n}" for n in count(1) if f"{stem}{n}" not in taken)
        taken.add(new)
        return new

    _rename_attributes(nodes, {x: fresh(x) for x in _refused(nodes, vocabulary)}, vocabulary)
    roots = {*words.ROOTS, *vocabulary.imports, *vars(builtins)} - {"_"}
    globals_ = [name for each in nodes if isinstance(each, ast.Global) for name in each.names]
    globals_ += filter(None, map(trees.bound_name, tree.body))
    reserved = {*roots, *vocabulary.reserved, words.WEIGHT}
    new = {name: fresh(name) for name in dict.fromkeys(globals_) if name in reserved}
    _rename_variables(tree, new)
    for scope in (x for x in nodes if isinstance(x, trees.SCOPES) and type(x) is not ast.ClassDef):
        own = roots.intersection(map(trees.bound_name, trees.within(scope)))
        new |= {name: fresh(name) for name in sorted(own - new.keys())}
        _rename_variables(scope, {name: new[name] for name in own})
    parameters = {each.arg for each in nodes if isinstance(each, ast.arg)}
    for call in (x for x in nodes if isinstance(x, ast.Call) and not _is_path(x.func, vocabulary)):
        for keyword in call.keywords:
            if new.get(keyword.arg or "") in parameters:
                keyword.arg = new[keyword.arg or ""]


def _is_path(node: ast.AST, vocabulary: Vocabulary) -> bool:
    return (dotted(node) or "").partition(".")[0] in {*words.ROOTS, *vocabulary.imports}


def _is_readable(name: str, vocabulary: Vocabulary) -> bool:
    return name in words.ATTRIBUTES or name in vocabulary.attributes


def _refused(nodes: list[ast.AST], vocabulary: Vocabulary) -> list[str]:
    """The code's own attributes that need other names."""
    found: list[str | None] = []
    for node in nodes:
        match node:
            case ast.Attribute(_, name, ast.Store()) if not _is_path(node, vocabulary):
                found.append(name)
            case ast.ClassDef():
                members = filter(None, map(trees.bound_name, trees.within(node)))
                found += (each for each in members if not _is_readable(each, vocabulary))
            case ast.Call(callee, _, keywords):
                found.append((defined_by(node) or "").removeprefix("."))
                found += (x.arg for x in keywords if dotted(callee) == "types.SimpleNamespace")
    return [
        name
        for name in dict.fromkeys(found)
        if name and not name.endswith("__") and name not in vocabulary.settable
        if not words.is_own_attribute(name)
    ]


def _rename_attributes(nodes: list[ast.AST], new: dict[str, str], vocabulary: Vocabulary) -> None:
    classes = [each for each in nodes if isinstance(each, ast.ClassDef)]
    owners = {"self", "cls", "ctx", *(each.name for each in classes)}
    records = [x.name for x in classes if any(isinstance(y, ast.AnnAssign) for y in x.body)]
    for node in nodes:
        match node:
            case ast.Attribute(owner, name) if name in new and not _is_path(node, vocabulary):
                # Beside `self.norm`, the code may call a tensor's `x.norm()`.
                is_own = dotted(owner) in owners or isinstance(node.ctx, ast.Store)
                node.attr = new[name] if is_own or not _is_readable(name, vocabulary) else name
            case ast.ClassDef():
                for member in trees.within(node):
                    _rename_one(member, new)
            case ast.Call(callee, arguments, keywords):
                called = dotted(callee) or ""
                if defined_by(node) or called in words.READ_BY_NAME | words.WRITE_BY_NAME:
                    for each in [x for x in arguments if isinstance(x, ast.Constant)][:1]:
                        each.value = new.get(str(each.value), each.value)
                for keyword in keywords if called.endswith((*_WITH_FIELDS, *records)) else ():
                    keyword.arg = keyword.arg and new.get(keyword.arg, keyword.arg)


def _rename_variables(scope: ast.AST, new: dict[str, str]) -> None:
    """Leaves the members of classes, which are attributes."""
    for node in trees.children(scope) if new else ():
        if not (isinstance(scope, ast.ClassDef) and isinstance(node, ast.FunctionDef)):
            _rename_one(node, new)
        _rename_variables(node, new)


def _rename_one(node: ast.AST, new: dict[str, str]) -> None:
    match node:
        case ast.Name(name):
            node.id = new.get(name, name)
        case ast.arg(name):
            node.arg = new.get(name, name)
        case ast.FunctionDef(name) | ast.ClassDef(name) | ast.ExceptHandler(name=str(name)):
            node.name = new.get(name, name)
        case ast.Global(names) | ast.Nonlocal(names):
            node.names = [new.get(each, each) for each in names]
