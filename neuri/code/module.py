"""What a library must know of a graph's code to write it as a module, and to observe its state."""

import ast
from collections.abc import Sequence
from functools import lru_cache

from neuri.code import words

# Of a container of layers, which `__init__` makes with one call of the library.
_CHANGE_CONTAINERS = words.words("append extend insert pop update clear add_module")


@lru_cache(maxsize=256)
def _nodes(code: str) -> tuple[ast.AST, ...]:
    return tuple(ast.walk(ast.parse(code)))


def imports(code: str, vocabulary: words.Vocabulary) -> list[str]:
    """The import statements that it needs, Python's own first."""
    used = {each.id for each in _nodes(code) if isinstance(each, ast.Name)}
    own = [f"import {root}" for root in sorted(words.ROOTS & used)]
    return own + [statement for root, statement in vocabulary.imports.items() if root in used]


def with_weights(code: str, expressions: Sequence[str]) -> str:
    """The code with an expression in the place of each `weight(N)`."""
    lines = code.encode().splitlines()
    calls = [
        each
        for each in _nodes(code)
        if isinstance(each, ast.Call) and getattr(each.func, "id", "") == words.WEIGHT
    ]
    for call in sorted(calls, key=lambda each: (each.lineno, each.col_offset), reverse=True):
        first, last = call.lineno - 1, (call.end_lineno or call.lineno) - 1
        made = expressions[int(ast.literal_eval(call.args[0]))].encode()
        lines[first : last + 1] = [
            lines[first][: call.col_offset] + made + lines[last][call.end_col_offset :]
        ]
    return b"\n".join(lines).decode()


def starting_with(code: str, statements: Sequence[str]) -> str:
    """The code with simple statements at the start of `Model.__init__`, if it has one."""
    models = (x for x in _nodes(code) if isinstance(x, ast.ClassDef) and x.name == "Model")
    methods = (x for model in models for x in model.body if isinstance(x, ast.FunctionDef))
    init = next((each for each in methods if each.name == "__init__"), None)
    if not (init and statements):
        return code
    lines, first = code.encode().splitlines(), init.body[0]
    row = min(each.lineno for each in (first, *getattr(first, "decorator_list", ()))) - 1
    before, rest = lines[row][: first.col_offset], lines[row][first.col_offset :]
    separator = b"; " if before.strip() else b"\n" + before
    lines[row] = before + separator.join([*map(str.encode, statements), rest])
    return b"\n".join(lines).decode()


def state(code: str) -> list[str]:
    """Expressions for all that a caller can see after `outputs = model(*inputs)`."""
    names = (name for each in _nodes(code) if isinstance(each, ast.Global) for name in each.names)
    return ["outputs", "model", *sorted(set(names))]


def keeps_state(code: str) -> bool:
    """False if a call can change nothing but tensors: all it has is a `Model` that binds names."""
    tree = _nodes(code)[0]
    assert isinstance(tree, ast.Module)
    if len(tree.body) > 1 or any(isinstance(each, ast.Global) for each in _nodes(code)):
        return True
    for method in getattr(tree.body[0], "body", ()):
        if not isinstance(method, ast.FunctionDef) or method.args.defaults:
            return True
        if method.name == "__init__":
            if not all(map(_makes_a_tensor_or_layer, method.body)):
                return True
        elif any(map(_sets_an_attribute, ast.walk(method))):
            return True
    return False


def _makes_a_tensor_or_layer(statement: ast.stmt) -> bool:
    value = statement.value if isinstance(statement, ast.Assign | ast.Expr) else None
    kinds = (ast.List, ast.Dict, ast.Set, ast.Lambda, ast.ListComp, ast.DictComp, ast.GeneratorExp)
    if isinstance(value, ast.Call):
        called = ast.unparse(value.func)
        is_array = ".numpy" in called
        return called.startswith(("torch.", "self.", "super()", words.WEIGHT)) and not is_array
    return value is not None and not any(isinstance(each, kinds) for each in ast.walk(value))


def _sets_an_attribute(node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute):
        hooks = node.attr.startswith("register_") or node.attr in ("train", "eval")
        grows = node.attr in _CHANGE_CONTAINERS and ast.unparse(node).startswith("self.")
        return hooks or grows or not isinstance(node.ctx, ast.Load)
    return isinstance(node, ast.Name) and node.id in words.WRITE_BY_NAME
