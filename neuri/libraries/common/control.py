"""The modes that put a model under control flow. Each library has its own code for them."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

from neuri.graph.program import Call, Program
from neuri.libraries.common.syntax import block, tuple_of

# From none to three trips, upwards and downwards, that end on the bound or step over it.
_RANGES = [*product((0, 2), (1, 3), (1, 2, 5)), (3, 0, -1), (3, 0, -4)]
CONTROL = (
    tuple(Call("cond", (), {"taken": taken}) for taken in (True, False)),
    tuple(Call("while_loop", each) for each in _RANGES),
    tuple(Call("data_dependent", (), {"axis": axis}) for axis in (0, -1)),
)
NAMES = frozenset(variants[0].name for variants in CONTROL)


def refusal(mode: Call, rows: Sequence[Sequence[Call]]) -> str | None:
    """Why the mode is none of those in the rows."""
    named = [each for row in rows for each in row if each.name == mode.name]
    if not named:
        return f"there is no mode {mode.name}"
    return None if mode in named else f"the mode {mode.name} does not take these arguments"


def result_count(program: Program) -> int:
    """Each loop gives its counter, after the other results."""
    return len(program.returns) + sum(mode.name == "while_loop" for mode in program.modes)


def under(
    modes: Sequence[Call],
    body: list[str],
    inputs: list[str],
    results: list[str],
    spell: Callable[[Any, Any], str],
) -> list[str]:
    """The statements of a function that runs `body` under the modes."""
    function, names = "body", ", ".join(inputs)
    for name, args, kwargs in reversed(modes):
        function = f"{name}({', '.join(filter(None, [function, spell(args, kwargs)]))})"
    inner = block(f"def body({names}):", [*body, f"return {tuple_of(results)}"])
    return [inner, "", f"return {function}({names})"]
