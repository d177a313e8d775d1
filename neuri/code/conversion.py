"""Brings a user's model file into the grammar, as far as mechanical changes can.

The result may still be refused, or compute something else, so the caller checks both.
"""

import ast
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from neuri.code import renaming, trees
from neuri.code.grammar import dotted
from neuri.code.words import Vocabulary

_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)


class Frame(NamedTuple):
    """How a library's `Model` is written, and how the file's model is called."""

    base: str  # Such as `torch.nn.Module`.
    seeding: str  # A statement that resets the generator, so that each model gets equal weights.
    is_module: bool  # Whether the file's model is an instance of `base`.
    parameters: Sequence[str]  # A name for each input of the graph.
    arguments: str  # Those of the file's model, in terms of the parameters.


def converted(source: str | bytes, frame: Frame, vocabulary: Vocabulary) -> str:
    tree = ast.parse(source)
    tree = _Plain(_imported(tree)).visit(tree)
    entry = "Model" if "Model" in _bound(tree.body) else "model"
    body = _needed(tree.body, entry)
    definitions = [each for each in body if isinstance(each, _DEFINITIONS)]
    statements = [each for each in body if not isinstance(each, _DEFINITIONS)]
    tree = _with_constants(ast.Module(list(definitions), []), statements)
    model = _model_class(tree, statements, entry, frame)
    _set_up(tree, model, statements, frame)
    renaming.rename(tree, vocabulary)
    return ast.unparse(ast.fix_missing_locations(tree))


def _imported(tree: ast.Module) -> dict[str, str]:
    """The full path for each imported name, such as `torch.nn` for `nn`."""
    paths: dict[str, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            paths |= {each.asname: each.name for each in node.names if each.asname}
        elif isinstance(node, ast.ImportFrom) and node.module:
            paths |= {x.asname or x.name: f"{node.module}.{x.name}" for x in node.names}
    own = set(map(trees.bound_name, ast.walk(tree)))
    return {name: path for name, path in paths.items() if name not in own}


class _Plain(ast.NodeTransformer):
    """Drops imports, docstrings and annotations, and spells each imported name in full."""

    def __init__(self, paths: dict[str, str]) -> None:
        self._paths = paths

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.Import() | ast.ImportFrom() | ast.Expr(ast.Constant()):
                return None
            case ast.Name(name) if name in self._paths:
                return trees.expression(self._paths[name])
            case ast.FunctionDef():
                node.returns = None
            case ast.arg():
                node.annotation = None
            case ast.AnnAssign():  # A dataclass has a field for each.
                node.annotation = trees.load("object")
        self.generic_visit(node)
        if getattr(node, "body", None) == [] and not isinstance(node, ast.Module):
            node.body = [ast.Pass()]  # type: ignore[attr-defined]
        if not isinstance(node, ast.ClassDef):
            for block in trees.blocks(node):
                block[:] = map(_unannotated, block)
        return node


def _unannotated(statement: ast.stmt) -> ast.stmt:
    if not isinstance(statement, ast.AnnAssign):
        return statement
    return ast.Assign([statement.target], statement.value) if statement.value else ast.Pass()


def _bound(statements: Sequence[ast.stmt]) -> set[str]:
    return set(filter(None, map(trees.bound_name, trees.within(ast.Module([*statements], [])))))


def _mentioned(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _needed(body: list[ast.stmt], entry: str) -> list[ast.stmt]:
    """Without the main block, and without definitions that the model does not reach."""
    body = [x for x in body if not (isinstance(x, ast.If) and "__name__" in _mentioned(x.test))]
    wanted, kept = {entry}, list[ast.stmt]()
    while more := [each for each in body if each not in kept and _is_needed(each, wanted)]:
        kept += more
        wanted.update(*map(_mentioned, more))
    return [each for each in body if each in kept]


def _is_needed(statement: ast.stmt, wanted: set[str]) -> bool:
    """A statement that binds no name is there for its effect."""
    names = _bound([statement])
    if isinstance(statement, (*_DEFINITIONS, ast.Assign)) and names:
        return not names.isdisjoint(wanted)
    return True


def _with_constants(tree: ast.Module, statements: Sequence[ast.stmt]) -> ast.Module:
    """Defaults and class bodies run before `Model.__init__`, so they get the globals' values."""
    constants = {
        dotted(each.targets[0]): each.value
        for each in statements
        if isinstance(each, ast.Assign) and not _mentioned(each.value)
    }
    early = (each for definition in tree.body for each in _run_at_once(definition))
    uses = (x for part in early for x in ast.walk(part) if isinstance(x, ast.Name))
    read = (each for each in uses if isinstance(each.ctx, ast.Load) and each.id in constants)
    return trees.edited(tree, {each: constants[each.id] for each in read})


def _run_at_once(statement: ast.stmt) -> Iterator[ast.AST]:
    if isinstance(statement, ast.FunctionDef):
        yield from (statement.args, *statement.decorator_list)
    elif isinstance(statement, ast.ClassDef):
        yield from (each for member in statement.body for each in _run_at_once(member))
    else:
        yield statement


def _model_class(
    tree: ast.Module, statements: list[ast.stmt], entry: str, frame: Frame
) -> ast.ClassDef:
    """The file's own class if that will do. Or else a new one, made from or round its model."""
    own = next((each for each in tree.body if trees.bound_name(each) == entry), None)
    is_direct = frame.arguments == ", ".join(frame.parameters)
    if isinstance(own, ast.ClassDef) and entry == "Model" and frame.is_module and is_direct:
        return own
    nodes = [each for root in (tree, *statements) for each in ast.walk(root)]
    uses = [each for each in nodes if isinstance(each, ast.Name) and each.id == entry]
    is_plain = isinstance(own, ast.FunctionDef) and not (own.decorator_list or uses)
    if isinstance(own, ast.FunctionDef) and entry == "model" and is_plain and is_direct:
        own.name = "forward"
        own.args.args.insert(0, ast.arg("self"))
        tree.body.remove(own)
        members: list[ast.stmt] = [own]
    else:
        inner = f"Inner{entry}" if entry == "Model" else f"inner_{entry}"
        for each in uses:
            each.id = inner
        if isinstance(own, _DEFINITIONS):
            own.name = inner
        members = ast.parse(
            "def __init__(self):\n"
            "    super().__init__()\n"
            f"    self.inner = {inner}{'()' * (entry == 'Model')}\n"
            f"def forward({', '.join(['self', *frame.parameters])}):\n"
            f"    return self.inner({frame.arguments})"
        ).body
    [made] = ast.parse(f"class Model({frame.base}): pass").body
    assert isinstance(made, ast.ClassDef)
    made.body = members
    tree.body.append(made)
    return made


def _set_up(tree: ast.Module, model: ast.ClassDef, moved: list[ast.stmt], frame: Frame) -> None:
    """Has `Model.__init__` run the file's other statements first."""
    if (init := trees.method(tree, "__init__")) is None:
        if not moved and len(model.bases) == 1 and dotted(model.bases[0]) == frame.base:
            return
        made = ast.parse("def __init__(self):\n    super().__init__()").body[0]
        assert isinstance(made, ast.FunctionDef)
        model.body.insert(0, init := made)

    def seeded(statements: list[ast.stmt]) -> list[ast.stmt]:
        calls = (x for each in statements for x in ast.walk(each) if isinstance(x, ast.Call))
        may_draw = any("super" not in _mentioned(each.func) for each in calls)
        return (ast.parse(frame.seeding).body if may_draw else []) + statements

    names = sorted(_bound(moved))
    declared: list[ast.stmt] = [ast.Global(names)] if names else []
    inherits = dotted(model.bases[0]) != frame.base
    own = [*ast.parse(frame.seeding).body, *init.body] if inherits else seeded(init.body)
    init.body = declared + seeded(moved) + own
