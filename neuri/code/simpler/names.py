"""Finds what code reads and does not define, and what it defines and does not read."""

import ast
from collections.abc import Iterator

from neuri.code import trees, words
from neuri.code.grammar import dotted

_DEFINE_BY_NAME = ("register_buffer", "register_parameter", "add_module", "setattr")
# The library or Python calls these without the code naming them.
_IMPLICIT = words.SPECIAL_METHODS | {"Model", "forward", "backward"}


def key(node: ast.AST) -> str | None:
    """`x` for a variable, and `.x` for an attribute of any object."""
    if isinstance(node, ast.Attribute):
        return f".{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def defined(nodes: list[ast.AST]) -> set[str]:
    """The keys of all variables and attributes that the code gives a first value."""
    updated = {each.target for each in nodes if isinstance(each, ast.AugAssign)}
    found = {trees.bound_name(each) for each in nodes if each not in updated}
    for node in nodes:
        match node:
            case ast.Attribute(ctx=ast.Store()) if node not in updated:
                found.add(key(node) if words.is_own_attribute(node.attr) else None)
            case ast.ClassDef():
                members = filter(None, map(trees.bound_name, trees.within(node)))
                found.update(f".{each}" for each in members if each not in _IMPLICIT)
            case ast.Call():
                found.add(defined_by(node))
    return set(filter(None, found))


def defined_by(call: ast.Call) -> str | None:
    """The key of the attribute that a call such as `setattr` makes."""
    if (dotted(call.func) or "").endswith(_DEFINE_BY_NAME):
        return next((f".{x.value!s}" for x in call.args if isinstance(x, ast.Constant)), None)
    return None


def read(nodes: list[ast.AST]) -> set[str]:
    """The keys that it reads. A string may name an attribute."""
    updated = {each.target for each in nodes if isinstance(each, ast.AugAssign)}
    reads = (x for x in nodes if x in updated or isinstance(getattr(x, "ctx", 0), ast.Load))
    found = set(filter(None, map(key, reads)))
    for node in nodes:
        if isinstance(node, ast.Call) and dotted(node.func) in words.READ_BY_NAME:
            found.update(f".{x.value!s}" for x in node.args if isinstance(x, ast.Constant))
    return found


def undefined(tree: ast.Module, own: set[str]) -> list[ast.AST]:
    """The uses of those `own` keys that have no definition in reach, and jumps without a loop."""
    nodes = trees.walk(tree)
    lost = own - defined(nodes)
    found: list[ast.AST] = [x for x in nodes if isinstance(x, ast.Attribute) and key(x) in lost]
    globals_ = {name for x in nodes if isinstance(x, ast.Global) for name in x.names} - lost
    return [*found, *_out_of_reach(tree, globals_, own), *_stray_jumps(tree)]


def _out_of_reach(scope: ast.AST, outer: set[str], own: set[str]) -> Iterator[ast.AST]:
    nodes = list(trees.within(scope))
    updated = {each.target for each in nodes if isinstance(each, ast.AugAssign)}
    visible = outer | {trees.bound_name(each) or "" for each in nodes if each not in updated}
    for node in nodes:
        if (isinstance(node, ast.Name) and node.id in own and node.id not in visible) or (
            isinstance(node, ast.Nonlocal) and outer.isdisjoint(node.names)
        ):
            yield node
        elif isinstance(node, trees.SCOPES):
            yield from _out_of_reach(node, visible, own)


def _stray_jumps(node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.Break | ast.Continue):
        yield node
    elif not isinstance(node, ast.For | ast.While | ast.expr):
        for child in trees.children(node):
            yield from _stray_jumps(child)


def unused(tree: ast.Module, once_read: set[str]) -> trees.Edit:
    """An edit that drops harmless definitions of those keys, where nothing reads them any more.

    What was never read stays, since a fault may need it all the same.
    """
    nodes = trees.walk(tree)
    now_read = read(nodes)
    idle = once_read - now_read
    mentioned = {each.id for each in nodes if isinstance(each, ast.Name)}
    edit: dict[ast.AST, ast.AST | None] = {}
    for node in nodes:
        match node:
            case ast.FunctionDef("__init__", body=[ast.Pass()]):
                edit[node] = None
            case ast.FunctionDef("__init__", ast.arguments(args=[_]), [only]):
                if ast.unparse(only) == "super().__init__()":
                    edit[node] = None
            case ast.FunctionDef(name) | ast.ClassDef(name) if name not in _IMPLICIT:
                if {name, f".{name}"} & idle and not {name, f".{name}"} & now_read:
                    edit[node] = None
            case ast.Assign([target], value) if key(target) in idle and _is_harmless(value):
                edit[node] = None
            case ast.Expr(ast.Call() as call) if defined_by(call) in idle:
                edit[node] = None
            case ast.Expr(ast.Name() | ast.Constant()):
                edit[node] = None
            case ast.Global(names) | ast.Nonlocal(names) if not mentioned.issuperset(names):
                kept = [each for each in names if each in mentioned]
                edit[node] = type(node)(kept) if kept else None
        for block in trees.blocks(node):
            edit |= {each: None for each in block if isinstance(each, ast.Pass) and len(block) > 1}
    return edit


def _is_harmless(value: ast.expr) -> bool:
    """False if it may change a container or an iterator, which a fault may need."""
    callees = (each.func for each in trees.walk(value) if isinstance(each, ast.Call))
    return not any(
        (isinstance(each, ast.Attribute) and each.attr in words.ATTRIBUTES)
        or (isinstance(each, ast.Name) and each.id in ("next", *words.WRITE_BY_NAME))
        for each in callees
    )
