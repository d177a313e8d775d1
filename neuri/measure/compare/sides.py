"""The testers that a comparison can name."""

import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from neuri.errors import UserError, unknown
from neuri.fuzz.settings import Strategy

OPINFO, NNSMITH = "opinfo", "nnsmith"


@dataclass(frozen=True)
class Side:
    """One of our campaigns, unless it has a command or is NNSmith."""

    name: str
    label: str
    settings: dict[str, Any] = field(default_factory=dict)  # Those that differ from the default.
    edges: bool = False
    command: tuple[str, ...] = ()


def _paper(strategy: Strategy, name: str) -> Side:
    return Side(strategy.value, f"our implementation of {name}", {"strategy": strategy})


_KNOWN = {
    side.name: side
    for side in (
        Side("guided", "the default campaign"),
        Side("blind", "guided without feedback", {"strategy": Strategy.BLIND}),
        Side("no-rules", "guided without inferred rules", {"inferred_rules": False}),
        Side("no-mcmc", "guided with mutators drawn evenly", {"mcmc": False}),
        Side("edges", "guided with edges as feedback too", edges=True),
        _paper(Strategy.NEURI, "NeuRI"),
        _paper(Strategy.COMET, "COMET"),
        _paper(Strategy.MUFFIN, "Muffin"),
        Side(
            OPINFO,
            "PyTorch's own samples, once through",
            command=(sys.executable, "-m", "neuri.baselines.opinfo"),
        ),
        Side(NNSMITH, "NNSmith from PyPI"),
    )
}


def sides_of(names: Sequence[str], commands: Sequence[str]) -> list[Side]:
    """Each command is `NAME=COMMAND`. Those that `names` does not place come last."""
    given = {side.name: side for side in map(_command_side, commands)}
    if len(given) < len(commands):
        raise UserError("two commands have one name")
    known = _KNOWN | given
    for name in names:
        if name not in known:
            raise unknown("side", name, known)
    return [known[name] for name in dict.fromkeys([*names, *given])]


def _command_side(text: str) -> Side:
    name, _, command = text.partition("=")
    if not re.fullmatch(r"\w[\w.+-]{0,40}", name) or not command.strip():
        raise UserError(f"write a command as NAME=COMMAND, such as 'mine=python fuzz.py': {text}")
    if name in _KNOWN:
        raise UserError(f"{name} is the name of one of our sides. Give the command another.")
    try:
        return Side(name, command, command=tuple(shlex.split(command)))
    except ValueError as error:
        raise UserError(f"the command of {name} cannot be read: {error}") from error
