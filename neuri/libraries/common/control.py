"""The modes that put a model under control flow. Each library has its own code for them."""

from collections.abc import Sequence
from itertools import product

from neuri.graph.program import Call, Program

# A loop's start, stop and step: from no trip to three, ending on the bound or stepping over it.
_RANGES = [*product((0, 2), (1, 3), (1, 2, 5)), (3, 0, -1), (3, 0, -4)]
CONTROL = (
    tuple(Call("cond", (), {"taken": taken}) for taken in (True, False)),
    tuple(Call("while_loop", each) for each in _RANGES),
    tuple(Call("data_dependent", (), {"axis": axis}) for axis in (0, -1)),
)
NAMES = frozenset(variants[0].name for variants in CONTROL)


def refusal(mode: Call, rows: Sequence[Sequence[Call]] = CONTROL) -> str | None:
    """Why the mode is not allowed, where each row lists allowed calls of modes."""
    named = [each for row in rows for each in row if each.name == mode.name]
    if not named:
        return f"there is no mode {mode.name}"
    return None if mode in named else f"the mode {mode.name} does not take these arguments"


def result_count(program: Program) -> int:
    """How many tensors the model returns. Each `while_loop` adds its counter at the end."""
    return len(program.returns) + sum(mode.name == "while_loop" for mode in program.modes)
