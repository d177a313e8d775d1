"""Makes a program from nothing: its inputs, its code and its calls."""

import ast
from collections.abc import Sequence
from random import Random

from neuri.code import calls
from neuri.code.builder import STATE, Builder
from neuri.code.templates import Dialect
from neuri.code.words import WEIGHT
from neuri.graph.program import SCALAR, Call, Program, Source, TensorType

LOG = "out0"  # The list that `forward` returns, with all that it has logged.
SHAPES = ((3,), (4,), (2, 3), (3, 2), (2, 2), (1, 3))
_SCALAR_INPUTS = ("", "", "", "i", "i", "f", "if", "ib")
_DTYPES = {"i": "int64", "f": "float64", "b": "bool"}
_GRADIENT_SHARE = 0.12
_STATE_SHARE = 0.08  # Of the programs that get that subject, besides those that draw it.
# Of the programs with state, those whose caller changes it too: with that subject, and without.
_CHANGE_SHARE, _OTHER_CHANGE_SHARE = 0.9, 0.25


def generate(dialect: Dialect, random: Random) -> Program:
    """Raises Unfillable if the dialect lacks a template that the program needs."""
    gradients = bool(dialect.gradient_stage) and random.random() < _GRADIENT_SHARE
    shape = random.choice(SHAPES)
    kinds = ["t"] * random.choice((1, 1, 2)) + list(random.choice(_SCALAR_INPUTS))
    sources = tuple(
        tensor("input", shape, random, gradients) if kind == "t" else _scalar(kind, random)
        for kind in kinds
    )
    plan = (Call("backward" if gradients else "forward"),)
    tree = skeleton(dialect, [f"{kind}{number}" for number, kind in enumerate(kinds)])
    empty = Program(dialect.library, sources, (), (), plan)
    # A backward pass makes each operator several times as dear to compile.
    statements = random.randint(2, 3) if gradients else random.randint(3, 6)
    return completed(empty, tree, statements, dialect, random, may_change=True)


def skeleton(dialect: Dialect, inputs: Sequence[str]) -> ast.Module:
    [model] = dialect.templates["model"]
    tensors = ", ".join(name for name in inputs if name.startswith("t")) or "None"
    return ast.parse(model.text.replace("$inputs", ", ".join(inputs)).replace("$tensors", tensors))


def completed(
    program: Program,
    tree: ast.Module,
    statements: int,
    dialect: Dialect,
    random: Random,
    may_change: bool = False,
) -> Program:
    """The program with the tree as its code, once its holes are filled, and with a new plan."""
    shape, gradients = program.sources[0].type.shape, calls.has_gradients(program)
    subjects = _swarm(dialect, random, gradients)
    share = may_change * (_CHANGE_SHARE if STATE in subjects else _OTHER_CHANGE_SHARE)
    changes = random.choice((1, 1, 2)) if random.random() < share else 0
    builder = Builder(dialect, random, subjects, shape, gradients)
    code, sources = builder.fill(tree, statements, changes), program.sources
    if f"{WEIGHT}(" in code and not any(each.role == "weight" for each in sources):
        sources += (tensor("weight", shape, random),)
    return calls.planned(program._replace(sources=sources, code=code), dialect, random)


def tensor(role: str, shape: tuple[int, ...], random: Random, grad: bool = False) -> Source:
    """Of small whole numbers, so that arithmetic on it is exact."""
    recipe = Call("integers", (-4, 6), {"seed": random.randrange(100)})
    return Source(role, TensorType("float32", shape), recipe, grad=grad)


def _scalar(kind: str, random: Random) -> Source:
    recipe = Call("full", (random.choice(calls.SCALAR_VALUES[_DTYPES[kind]]),))
    return Source("input", TensorType(_DTYPES[kind], ()), recipe, layout=SCALAR)


def _swarm(dialect: Dialect, random: Random, gradients: bool) -> list[str]:
    """A few subjects for one program. With all at once, two of one subject would seldom meet."""
    names = dialect.subject_names(gradients)
    needed = sorted(dialect.with_gradients) if gradients else []
    needed += [STATE] * (random.random() < _STATE_SHARE)
    if favoured := [
        each for each in names if dialect.favoured and each in dialect.favoured_subjects
    ]:
        needed += random.choices(favoured, [dialect.favoured_subjects[x] for x in favoured])
    return needed + random.sample(names, min(len(names), random.randint(2, 4)))
