"""The file in which every process notes what it has reached."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from bench.planted.faults import Fault, InternalError

FILE = "PLANTED_LOG"  # A variable of the environment. Without it, nothing is logged.


class Event(NamedTuple):
    time: float  # By the monotonic clock, which all processes share.
    what: str
    label: str


class Log:
    """Of one compiled graph, for which each event is written once."""

    def __init__(self) -> None:
        self._written: set[tuple[str, str]] = set()

    def note(self, what: Literal["ran", "reached", "error"], label: str = "-") -> None:
        if FILE in os.environ and (what, label) not in self._written:
            self._written.add((what, label))
            # One append, with nothing kept open: a worker may be forked or killed at any time.
            with open(os.environ[FILE], "a") as file:
                file.write(f"{time.monotonic()} {what} {label}\n")

    def attempt(self, fault: Fault, action: Callable[[], Any]) -> Any:
        """Runs a fault's code. Its accidents are counted, and must not become findings."""
        try:
            return action()
        except InternalError:
            self.note("reached", fault.label)
            raise
        except Exception:
            self.note("error", fault.label)
            return None


def read(path: Path) -> list[Event]:
    rows = map(str.split, path.read_text().splitlines())
    return sorted(Event(float(when), what, label) for when, what, label in rows)


def labels(events: list[Event], what: str) -> set[str]:
    return {event.label for event in events if event.what == what}
