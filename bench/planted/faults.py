"""What a fault is, and which ones are on."""

import hashlib
import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeAlias

# Variables of the environment: the set's name, and the labels that are on if not all are.
SET, ONLY = "PLANTED_SET", "PLANTED_ONLY"
SETS = {"open": "open_set", "held-out": "held_out"}
# Each set has a module for each kind.
KINDS = ("python", "parameters", "aliases", "boundaries", "sequences", "state", "other")

Level: TypeAlias = Literal["step", "operator", "call"]
# Takes `torch.compile` or the identity, runs a program through it, and returns what it observed.
Witness: TypeAlias = Callable[[Callable[..., Any]], Any]


class InternalError(RuntimeError):
    """What a fault raises on purpose."""


@dataclass(eq=False)
class Fault:
    level: Level
    names: tuple[str, ...]  # Of the steps or operators that it looks at. Empty for all.
    hook: Callable[[Any], Any]  # Returns None or False unless the fault's conditions hold.
    program: Witness | None = None
    kind: str = ""
    label: str = ""

    def witness(self, program: Witness) -> None:
        self.program = program

    def looks_at(self, level: Level, name: str = "") -> bool:
        return level == self.level and (not self.names or name in self.names)


def at_step(*names: str) -> Callable[[Callable[[Any], Any]], Fault]:
    """The hook takes a `Step`, and returns True if it has edited the graph."""
    return lambda hook: Fault("step", names, hook)


def at_operator(*names: str) -> Callable[[Callable[[Any], Any]], Fault]:
    """The hook takes an `Op`, and returns the wrong result."""
    return lambda hook: Fault("operator", names, hook)


def at_call(hook: Callable[[Any], Any]) -> Fault:
    """The hook takes a `Call`, runs it, and returns the outputs."""
    return Fault("call", (), hook)


@cache
def load(name: str) -> list[Fault]:
    found = []
    for kind in KINDS:
        module = importlib.import_module(f"bench.planted.{SETS[name]}.{kind}")
        for label, fault in vars(module).items():
            if isinstance(fault, Fault):
                fault.kind, fault.label = kind, label
                found.append(fault)
    if name == "held-out":  # In an order that does not give away a fault's kind.
        found.sort(key=lambda fault: hashlib.sha256(fault.label.encode()).digest())
        for number, fault in enumerate(found, 1):
            fault.label = str(number)
    return found


def switched_on() -> list[Fault]:
    only = os.environ.get(ONLY)
    return [each for each in load(os.environ[SET]) if only is None or each.label in only.split()]
