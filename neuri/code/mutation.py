"""Mutates generated programs. Most mutators make a hole, which the builder then fills."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import Any

from neuri.code import calls, generation
from neuri.code.builder import HOLE, Unfillable, method_of, model_of
from neuri.code.scope import assigned, kind_of
from neuri.code.templates import Dialect
from neuri.code.words import WEIGHT
from neuri.graph.program import Program

# Compile time grows with a program's length, so above this mutators only shorten or alter it.
_MOST_LINES = 70
_NUMBERED = re.compile(r"(?<!math\.)(?<!torch\.)(?<!tf\.)\b([A-Za-z][A-Za-z_]*)(\d+)\b")
# Any member of a group can stand for any other.
_OPERATORS = (
    (ast.Add, ast.Sub),
    (ast.FloorDiv, ast.Mod),
    (ast.BitAnd, ast.BitOr, ast.BitXor),
    (ast.And, ast.Or),
    (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq),
    (ast.In, ast.NotIn),
    (ast.Is, ast.IsNot),
    (ast.Break, ast.Continue),
)
_WORDS = [
    group.split()
    for group in (
        "min max",
        "any all",
        "list tuple",
        "iter reversed",
        "floor ceil trunc",
        "get setdefault",
        "takewhile dropwhile filterfalse",
        "union intersection difference",
        "issubset issuperset isdisjoint",
        "ValueError KeyError LookupError Exception",
    )
]

# It changes the tree, and gives the number of statements that its holes should get.
_Edit = Callable[[ast.Module, Random], int]


def is_generated(program: Program) -> bool:
    """Whether its names tell their kinds, as mutators need."""
    return f"{generation.LOG} = []" in program.code and bool(program.sources)


def mutate(
    program: Program, donors: Sequence[Program], dialect: Dialect, random: Random
) -> tuple[Program, str]:
    """A mutant, and its mutator's name. Raises Unfillable if that finds no place."""
    tree = ast.parse(program.code)
    edits: dict[str, _Edit] = {"drop": _drop, "swap": _swap, "replace": _replace}
    if len(re.findall(r"\S\n", program.code)) < _MOST_LINES:
        edits |= {"insert": _insert, "wrap": _wrap, "pause": _pause, "change": add_change}
        if fitting := [each for each in donors if _fits(each, program)]:
            edits["splice"] = lambda tree, random: _splice(tree, random.choice(fitting), random)
    weights = [3 if name in ("insert", "wrap") else 1 for name in edits]
    [name] = random.choices(list(edits), weights)
    statements = edits[name](tree, random)
    return generation.completed(program, _pruned(tree), statements, dialect, random), name


def surround(program: Program, dialect: Dialect, random: Random) -> Program:
    """Any graph, with its statements inside generated constructs. Raises Unfillable."""
    if not (lifted := dialect.as_code(program)):
        raise Unfillable
    # Its tensors have shapes of their own, so its names must not look like those of our kinds.
    code = _NUMBERED.sub(lambda x: f"own_{x[0]}" if _is_typed(x[0], dialect) else x[0], lifted.code)
    tree = ast.parse(re.sub(rf"\b{WEIGHT}\((\d+)", lambda x: f"{WEIGHT}({int(x[1]) + 1}", code))
    model = model_of(tree)
    if not any(getattr(each, "name", "") == "__init__" for each in model.body):
        model.body.insert(0, method_of(model_of(generation.skeleton(dialect, [])), "__init__"))
    forward = method_of(model, "forward")
    if not isinstance(result := forward.body[-1], ast.Return):
        raise Unfillable
    forward.args.args.insert(1, ast.arg("t0"))
    result.value = ast.Tuple([*filter(None, [result.value]), *map(_name, ("t0", generation.LOG))])
    for _ in range(random.randint(1, 2)):
        _wrap_part(tree, forward.body, random)
    forward.body.insert(random.randrange(len(forward.body)), _hole())
    forward.body[:0] = ast.parse(f"{generation.LOG} = []\nt0 = t0 + 1").body
    shape, gradients = random.choice(generation.SHAPES), calls.has_gradients(lifted)
    added = [generation.tensor("input", shape, random, gradients)]
    added.append(generation.tensor("weight", shape, random))
    lifted = lifted._replace(sources=(*added, *lifted.sources))
    return generation.completed(lifted, tree, 2, dialect, random)


def add_change(tree: ast.Module, random: Random) -> int:
    """A function that changes one part of the model's state."""
    number = 1 + max(int(each[2]) for each in _NUMBERED.finditer(ast.unparse(tree)))
    tree.body += ast.parse(f"def {calls.CHANGE}{number}(self): {HOLE}change").body
    return 0


def _insert(tree: ast.Module, random: Random) -> int:
    _put(_hole(), tree, random)
    return random.randint(1, 2)


def _pause(tree: ast.Module, random: Random) -> int:
    _put(ast.Expr(_name(f"{HOLE}pause")), tree, random)
    return 0


def _wrap(tree: ast.Module, random: Random) -> int:
    _wrap_part(tree, _any_block(tree, random), random)
    return 1


def _wrap_part(tree: ast.Module, block: list[ast.stmt], random: Random) -> None:
    start = random.randrange(max(len(block) - 1, 1))
    leaving = (ast.Return, ast.Yield, ast.YieldFrom, ast.Global, ast.Nonlocal)
    end, last = start, min(start + random.randint(1, 4), len(block))
    while end < last and not (
        isinstance(block[end], leaving)
        or (
            not isinstance(block[end], ast.FunctionDef)
            and any(isinstance(each, leaving) for each in ast.walk(block[end]))
        )
    ):
        end += 1
    if start == end:
        raise Unfillable
    # The construct may be a function, so the part's own variables must be bound outside it.
    part, line = block[start:end], getattr(block[start], "lineno", 0)
    nodes = (each for each in ast.walk(tree) if getattr(each, "lineno", line) < line)
    earlier = {getattr(each, "id", None) or getattr(each, "arg", None) for each in nodes}
    names = sorted({name for each in part for name in assigned(each)} - earlier - {"_"})
    binding = " = ".join([*names, "None\n"]) if names else ""
    *before, wrap = ast.parse("\n" * line + f"{binding}with wrap: pass").body
    assert isinstance(wrap, ast.With)
    wrap.body = part
    block[start:end] = [*before, wrap]


def _splice(tree: ast.Module, donor: Program, random: Random) -> int:
    """The first statements of the donor's `forward`, with all that they need."""
    offset = 1 + max(int(each[2]) for each in _NUMBERED.finditer(ast.unparse(tree)))
    other = ast.parse(donor.code)
    for node in ast.walk(other):
        for key, value in ast.iter_fields(node):
            if isinstance(value, str) and _NUMBERED.fullmatch(value) and not _is_listed(node):
                setattr(node, key, _NUMBERED.sub(lambda x: f"{x[1]}{int(x[2]) + offset}", value))
    model = model_of(other)
    forward = method_of(model, "forward")
    body = [each for each in forward.body[:-1] if not isinstance(each, ast.Global)]
    inputs = [f"{each.arg} = {HOLE}{kind_of(each.arg)}" for each in forward.args.args[1:]]
    used = f"{generation.LOG}.append((t{offset}, {kind_of(generation.LOG)}{offset}))"
    part = body[: random.randint(3, max(3, min(len(body), 8)))]
    tree.body[:0] = [each for each in other.body if each is not model]
    own = model_of(tree)
    method_of(own, "__init__").body += [
        each
        for each in method_of(model, "__init__").body
        if not ast.unparse(each).startswith(("super()", "global"))
    ]
    block = method_of(own, "forward").body
    block[-1:-1] = [*ast.parse("\n".join(inputs)).body, *part, *ast.parse(used).body]
    return 0


def _drop(tree: ast.Module, random: Random) -> int:
    """Removes a statement that binds no variable first, or leaves only its body."""
    block = _any_block(tree, random)
    at = random.randrange(len(block))
    node = block[at]
    if isinstance(node, ast.If | ast.With | ast.Try | ast.While) and random.random() < 0.5:
        block[at : at + 1] = node.body
    elif len(block) < 2 or isinstance(node, ast.Assign | ast.FunctionDef | ast.Return):
        raise Unfillable
    elif isinstance(node, ast.AugAssign) and kind_of(ast.unparse(node.target)) == "n":
        raise Unfillable  # It counts the trips of a `while` loop.
    else:
        del block[at]
    return 0


def _swap(tree: ast.Module, random: Random) -> int:
    """Changes a few constants, operators or functions to their kin."""
    nodes = list(_within(tree))
    swaps = [(node, key, new) for node in nodes for key, new in _swaps(node, random)]
    for node, key, new in random.sample(swaps, min(len(swaps), 3)):
        setattr(node, key, new)
    return 0


def _swaps(node: ast.AST, random: Random) -> Iterator[tuple[str, Any]]:
    def kin(operator: ast.AST) -> ast.AST:
        group = next((each for each in _OPERATORS if type(operator) in each), [type(operator)])
        return random.choice(group)()

    match node:
        case ast.Constant(bool(value)):
            yield "value", not value
        case ast.Constant(int(value)) if value < 6:
            yield "value", random.randint(0, 4)
        case ast.BinOp() | ast.BoolOp():
            yield "op", kin(node.op)
        case ast.Compare():
            yield "ops", [kin(each) for each in node.ops]
        case ast.Name(word) | ast.Attribute(_, word):
            key = "id" if isinstance(node, ast.Name) else "attr"
            yield from ((key, random.choice(group)) for group in _WORDS if word in group)


def _replace(tree: ast.Module, random: Random) -> int:
    """Puts new expressions in the places where a few variables are read."""
    nodes = list(_within(tree))
    owners = {
        id(getattr(each, "value", None)) for each in nodes if not isinstance(each, ast.Assign)
    }
    names = [
        each
        for each in nodes
        if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load) and id(each) not in owners
        if kind_of(each.id) in ("i", "f", "b", "t")
    ]
    for name in random.sample(names, min(len(names), 2)):
        name.id = f"{HOLE}{kind_of(name.id)}"
    return 0


def _pruned(tree: ast.Module) -> ast.Module:
    """Without the definitions that nothing names."""
    named = {each.id for each in ast.walk(tree) if isinstance(each, ast.Name)} | {"Model"}
    names = ((each, getattr(each, "name", "")) for each in tree.body)
    tree.body = [each for each, name in names if name in named or name.startswith(calls.CHANGE)]
    return tree


def _within(node: ast.AST) -> Iterator[ast.AST]:
    """Its nodes, but for those that no compiler sees, and those that end a `while` loop."""
    for child in ast.iter_child_nodes(node):
        name = getattr(child, "name", None) or ""
        is_test = isinstance(node, ast.While) and child is node.test
        if name != "__init__" and not name.startswith(calls.CHANGE) and not is_test:
            yield child
            yield from _within(child)


def _any_block(tree: ast.Module, random: Random) -> list[ast.stmt]:
    """A list of statements in a function, by its length."""
    blocks = [
        block
        for node in _within(tree)
        if isinstance(node, ast.stmt | ast.ExceptHandler | ast.match_case)
        if not isinstance(node, ast.ClassDef)
        for key in ("body", "orelse", "finalbody")
        if (block := getattr(node, key, None))
    ]
    return random.choices(blocks, [len(each) for each in blocks])[0]  # type: ignore[no-any-return]


def _put(statement: ast.stmt, tree: ast.Module, random: Random) -> None:
    block = _any_block(tree, random)
    is_last = isinstance(block[-1], ast.Return | ast.Raise | ast.Break | ast.Continue)
    block.insert(random.randint(0, len(block) - is_last), statement)


def _fits(donor: Program, program: Program) -> bool:
    """The donor's constants must have the right shape, and its weight must be the first."""
    return (
        donor.sources[0].type == program.sources[0].type
        and calls.has_gradients(donor) == calls.has_gradients(program)
        and "own_" not in donor.code
    )


def _is_typed(name: str, dialect: Dialect) -> bool:
    return f"plain_{kind_of(name)}" in dialect.templates


def _is_listed(node: ast.AST) -> bool:
    """Whether it is a library's name that ends in a number, as `torch.float32` does."""
    roots = ("math.", "torch.", "tf.")
    return isinstance(node, ast.Attribute) and ast.unparse(node).startswith(roots)


def _name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _hole() -> ast.stmt:
    return ast.Expr(ast.Constant(...))
