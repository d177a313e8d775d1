"""Edits that move code to where it is used: functions, variables, attributes and globals."""

import ast
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from neuri.code import trees
from neuri.code.simpler import names
from neuri.code.simpler.draft import Draft
from neuri.code.trees import Edit

_SIMPLE = (ast.Assign, ast.AugAssign, ast.Expr, ast.Return)


def inlined_calls(draft: Draft) -> Iterator[Edit]:
    """Puts a function's body before the statement that calls it, and its result in the call."""
    for call in draft.nodes:
        for function, bound in _callees(call, draft) if isinstance(call, ast.Call) else ():
            assert isinstance(call, ast.Call)
            statement: ast.AST = call
            while not isinstance(statement, ast.stmt):
                statement = draft.parents[statement]
            if call in trees.walk(function):
                continue
            *before, last = _body(function, [*bound, *call.args], call.keywords)
            if not isinstance(last, ast.Return):
                before, last = [*before, last], ast.Return(None)
            result = last.value or ast.Constant(None)
            yield {statement: [*before, trees.edited(statement, {call: result})]}


def _callees(
    call: ast.Call, draft: Draft
) -> Iterator[tuple[ast.FunctionDef | ast.Lambda, list[ast.expr]]]:
    """What it may call, each with the object that it would pass as `self`."""
    callee, key = call.func, names.key(call.func)
    if isinstance(callee, ast.Lambda):
        yield callee, []
    for node in draft.nodes if key else ():
        match node:
            case ast.FunctionDef(name) if name == key:
                yield node, []
            case ast.FunctionDef(name) if f".{name}" == key and name != "__init__":
                assert isinstance(callee, ast.Attribute)
                yield node, [callee.value]
            case ast.Assign([target], ast.Lambda() as function) if names.key(target) == key:
                yield function, []
            case ast.Assign([target], ast.Call(ast.Name(made))) if names.key(target) == key:
                for owner in draft.tree.body:
                    members = (
                        owner.body if isinstance(owner, ast.ClassDef) and owner.name == made else []
                    )
                    for each in members:
                        if isinstance(each, ast.FunctionDef) and each.name in (
                            "forward",
                            "__call__",
                        ):
                            yield each, [callee]


def _body(
    function: ast.FunctionDef | ast.Lambda, arguments: list[ast.expr], keywords: list[ast.keyword]
) -> list[ast.stmt]:
    """With each argument in the place of its parameter, unless the body assigns to that."""
    parameters = [each.arg for each in function.args.args]
    values = dict(zip(reversed(parameters), reversed(function.args.defaults), strict=False))
    values |= dict(zip(parameters, arguments, strict=False))
    values |= {each.arg: each.value for each in keywords if each.arg}
    body = function.body if isinstance(function.body, list) else [ast.Return(function.body)]
    module = ast.Module(list(body), [])
    nodes = trees.walk(module)
    assigned = {trees.bound_name(each) for each in nodes}
    edit: dict[ast.AST, ast.AST | None] = {x: None for x in body if isinstance(x, ast.Nonlocal)}
    for node in nodes:
        if isinstance(node, ast.Name) and node.id in values and node.id not in assigned:
            edit[node] = values[node.id]
    first = [trees.assignment(name, value) for name, value in values.items() if name in assigned]
    return [*first, *trees.edited(module, edit).body]


def local_state(draft: Draft) -> Iterator[Edit]:
    """Makes an attribute or a global that `__init__` sets a variable of `forward`."""
    init, forward = trees.method(draft.tree, "__init__"), draft.forward
    if init is None or forward is None:
        return
    declarations = [each for each in draft.nodes if isinstance(each, ast.Global)]
    for statement in init.body:
        if isinstance(statement, ast.Assign) and (key := names.key(statement.targets[0])):
            name = draft.fresh_name("v")
            edit: dict[ast.AST, ast.AST | list[ast.stmt] | None] = {statement: None}
            for use in draft.nodes:
                if isinstance(use, ast.Name | ast.Attribute) and names.key(use) == key:
                    edit[use] = ast.Name(name, use.ctx)
            for made in filter(trees.weight_number, trees.walk(statement)):
                edit[made] = draft.new_input(made, is_moved=True) or trees.load(name)
            first = forward.body[0]
            moved = [trees.assignment(name, statement.value), trees.edited(first, edit)]
            is_global = any(key in each.names for each in declarations)
            if is_global or key.startswith("."):
                yield edit | {first: moved}


def inlined_variables(draft: Draft) -> Iterator[Edit]:
    """For one that only renames a value, or that only the next statement reads."""
    for function in draft.nodes:
        nodes = trees.walk(function) if isinstance(function, ast.FunctionDef) else []
        stores = Counter(map(trees.bound_name, nodes))
        for block in (block for each in nodes for block in trees.blocks(each)):
            for statement, after in pairwise(block):
                match statement:
                    case ast.Assign([ast.Name(name) as target], value) if stores[name] == 1:
                        uses = [x for x in nodes if names.key(x) == name and x is not target]
                        is_next = isinstance(after, _SIMPLE) and len(uses) == 1
                        is_next = is_next and uses[0] in trees.walk(after)
                        if uses and (is_next or isinstance(value, ast.Name | ast.Constant)):
                            yield {statement: None, **dict.fromkeys(uses, value)}
                    case ast.Assign([ast.Name(name)], value) if _is_last_use(after, name):
                        uses = [x for x in trees.walk(after.value) if names.key(x) == name]  # type: ignore[attr-defined]
                        yield from [{statement: None, uses[0]: value}] if len(uses) == 1 else []


def _is_last_use(statement: ast.stmt, name: str) -> bool:
    if isinstance(statement, ast.Assign):
        return names.key(statement.targets[0]) == name
    return isinstance(statement, ast.Return) and statement.value is not None
