"""Turns a number that a model has written out into one that can change between calls."""

import ast
from itertools import count
from random import Random
from typing import cast

from neuri.graph.program import SCALAR, Argument, Call, Program, Ref, Source, TensorType
from neuri.graph.uses import leaves, mapped, with_source
from neuri.libraries.common.syntax import block
from neuri.libraries.torch.adapter.lifting import as_code

_FLOAT_WEIGHT = 5  # Most integers are axes and extents, with which another value is invalid.
# Where a number can be kept: how it is read, and the statement that first sets it.
_PLACES = (
    ("self.number0", "self.number0 = {}"),
    ("self.numbers0[0]", "self.numbers0 = [{}]"),
    ("self.numbers0['a']", "self.numbers0 = dict(a={})"),
    ("number0", "global number0; number0 = {}"),
)


def others(value: float, random: Random) -> list[float]:
    """Values to go on with. Zero, one and the other sign often have code of their own."""
    if isinstance(value, bool):
        return [not value]
    near: list[float]
    special: list[float]
    if isinstance(value, int):
        near, special = [value + 1, value + 2, 2 * value + 1], [0, 1, value - 1, -value]
    else:
        near, special = [value / 2, value * 0.75, value + 0.25], [0.0, 1.0, -value, 2 * value]
    drawn = [*random.sample(near, 2), random.choice(special)]
    return [each for each in dict.fromkeys(drawn) if each != value]


def _weight(leaf: Argument) -> int:
    is_number = type(leaf) in (int, float) and abs(leaf) < 2**31
    return 0 if not is_number else _FLOAT_WEIGHT if isinstance(leaf, float) else 1


def _scalar(value: float) -> Source:
    kind = TensorType("float64" if isinstance(value, float) else "int64", ())
    return Source("input", kind, Call("full", (value,)), layout=SCALAR)


def as_input(program: Program, random: Random) -> Program | None:
    """With one number as a scalar input, the last. None if no call has a number."""
    if program.code:
        tree = ast.parse(program.code)
        forward = _method(tree, "forward")
        if forward is None or forward.args.defaults or "number0" in program.code:
            return None
        if (value := _replace_number(forward, "number0", random)) is None:
            return None
        forward.args.args.append(ast.arg("number0"))
        return with_source(program, _scalar(value))._replace(code=ast.unparse(tree))

    found = [
        (index, place, leaf)
        for index, node in enumerate(program.nodes)
        for place, leaf in enumerate(leaves((node.args, *node.kwargs.values())))
        if _weight(leaf)
    ]
    if not found:
        return None
    [(index, place, value)] = random.choices(found, [_weight(leaf) for *_, leaf in found])
    new, program = Ref(len(program.sources)), with_source(program, _scalar(value))
    nodes, places = list(program.nodes), count()
    args, kwargs = mapped(
        (nodes[index].args, nodes[index].kwargs),
        lambda leaf: new if next(places) == place else leaf,
    )
    nodes[index] = nodes[index]._replace(args=args, kwargs=kwargs)
    return program._replace(nodes=tuple(nodes))


def as_state(program: Program, random: Random) -> tuple[Program, list[str]] | None:
    """With one number in an attribute, a container or a global; and functions that change it."""
    lifted = as_code(program)
    if lifted is None or "number0" in lifted.code or "numbers0" in lifted.code:
        return None
    tree, (place, setting) = ast.parse(lifted.code), random.choice(_PLACES)
    forward = _method(tree, "forward")
    if forward is None or (value := _replace_number(forward, place, random)) is None:
        return None
    if (init := _method(tree, "__init__")) is None:
        init = cast(ast.FunctionDef, ast.parse("def __init__(self): super().__init__()").body[0])
        _model(tree).body.insert(0, init)
    init.body += ast.parse(setting.format(value)).body
    target = place.replace("self.", "model.")
    statements = {
        f"set_number{number}": [*["global number0"] * (target == place), f"{target} = {each}"]
        for number, each in enumerate([*others(value, random), value], 1)
    }
    functions = [block(f"def {name}(model):", body) for name, body in statements.items()]
    return lifted._replace(code="\n\n".join([ast.unparse(tree), *functions])), [*statements]


def _model(tree: ast.Module) -> ast.ClassDef:
    return next(x for x in tree.body if isinstance(x, ast.ClassDef) and x.name == "Model")


def _method(tree: ast.Module, name: str) -> ast.FunctionDef | None:
    methods = (each for each in _model(tree).body if isinstance(each, ast.FunctionDef))
    return next((each for each in methods if each.name == name), None)


def _replace_number(function: ast.FunctionDef, expression: str, random: Random) -> float | None:
    """Puts the expression in the place of one of the function's numbers, and returns that."""
    numbers = [x for x in ast.walk(function) if isinstance(x, ast.Constant) and _weight(x.value)]
    if not numbers:
        return None
    [chosen] = random.choices(numbers, [_weight(each.value) for each in numbers])

    class Replacing(ast.NodeTransformer):
        def visit_Constant(self, node: ast.Constant) -> ast.expr:
            return ast.parse(expression, mode="eval").body if node is chosen else node

    Replacing().visit(function)
    assert isinstance(chosen.value, int | float)
    return chosen.value
