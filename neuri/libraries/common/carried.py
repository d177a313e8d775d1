"""Copies helper functions into scripts, so that those need no neuri. It imports none of them."""

import ast
from functools import cache
from importlib.util import find_spec
from pathlib import Path


def helper_source(code: str, *modules: str) -> list[str]:
    """The definition of each function of the modules that `code` calls, directly or not."""
    known = {name: found for module in modules for name, found in _definitions(module).items()}
    needed: set[str] = set()
    waiting = _called(ast.parse(code)) & known.keys()
    while waiting:
        name = waiting.pop()
        needed.add(name)
        waiting |= (_called(known[name][0]) & known.keys()) - needed
    return [text for name, (_, text) in known.items() if name in needed]


def _called(tree: ast.AST) -> set[str]:
    calls = (each.func for each in ast.walk(tree) if isinstance(each, ast.Call))
    return {each.id for each in calls if isinstance(each, ast.Name)}


@cache
def _definitions(module: str) -> dict[str, tuple[ast.FunctionDef, str]]:
    spec = find_spec(module)
    assert spec and spec.origin, module
    text = Path(spec.origin).read_text()
    lines = text.splitlines()
    found = {}
    for function in ast.parse(text).body:
        if isinstance(function, ast.FunctionDef):
            for parameter in ast.walk(function.args):
                if isinstance(parameter, ast.arg):
                    parameter.annotation = None
            header = f"def {function.name}({ast.unparse(function.args)}):"
            body = lines[function.body[0].lineno - 1 : function.end_lineno]
            found[function.name] = function, "\n".join([header, *body])
    return found
