"""The settings of `torch.compile` that `--set` takes, and their lines in a script.

They are read from the source of PyTorch's config modules, since importing those takes seconds.
"""

import ast
from collections.abc import Iterator, Sequence

from neuri.libraries.common.overrides import Overrides, Setting, after_imports, rewritten
from neuri.process.installed import package_files

_PACKAGES = ("_inductor", "_dynamo", "_functorch")


def settings() -> list[Setting]:
    found = []
    for package in _PACKAGES:
        plain = package.lstrip("_")
        prefixes = "", f"{plain}.", f"{plain}.config.", f"{package}.config."
        for file in package_files("torch", f"{package}/config.py"):
            for key, kind in _entries(ast.parse(file.read_bytes()).body):
                short = tuple(prefix + key for prefix in prefixes)
                found.append(Setting(f"torch.{package}.config.{key}", short, kind))
    return found


def _entries(body: Sequence[ast.stmt]) -> Iterator[tuple[str, type | None]]:
    for statement in body:
        match statement:
            case ast.Assign([ast.Name(name)], value) if not name.startswith("__"):
                yield name, _kind_of(value)
            case ast.AnnAssign(ast.Name(name), annotation, value) if value:
                types = {x.id for x in ast.walk(annotation) if isinstance(x, ast.Name)}
                types.discard("Optional")
                yield name, bool if types == {"bool"} else int if types == {"int"} else None
            case ast.ClassDef(name, body=inner):
                yield from ((f"{name}.{key}", kind) for key, kind in _entries(inner))
            case ast.If(_, first, second):
                yield from _entries([*first, *second])


def _kind_of(default: ast.expr) -> type | None:
    match default:
        case ast.Constant(bool()) | ast.Compare() | ast.UnaryOp(ast.Not()):
            return bool
        case ast.Constant(int() | float()) | ast.Call(ast.Name("int")):
            return int
    return None


def in_script(script: str, overrides: Overrides) -> str:
    """They take the place of any value that the script gives the same setting."""

    def dropped(statement: ast.stmt) -> list[str] | None:
        is_same = isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0])
        return [] if is_same in overrides else None

    modules = sorted({key.partition(".config.")[0] for key in overrides})
    script = after_imports(rewritten(script, dropped), [f"import {x}.config" for x in modules])
    return after_imports(script, [f"{key} = {value!r}" for key, value in overrides.items()])
