"""What a function in a worker sees of the coordinator."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from neuri.process.current_input import CASE_CLOCK, TASK_CLOCK, CurrentInput
from neuri.process.link import Link


class Channel:
    def __init__(self, link: Link, current: CurrentInput) -> None:
        self._link = link
        self._current = current

    def begin(self, case: bytes, seconds: float) -> None:
        """Puts a case in flight, in place of any other, with a limit of CPU time.

        Like `end`, it makes no system call.
        """
        self._current.begin_case(case, seconds)

    def end(self) -> None:
        self._current.stop(CASE_CLOCK)

    def send(self, message: object) -> None:
        self._link.send(message)

    def receive(self) -> Any:
        return self._link.receive()

    def pending(self, timeout: float = 0) -> bool:
        """Whether a message is waiting. This costs a system call."""
        return self._link.readable(timeout)

    @contextmanager
    def task(self, seconds: float | None) -> Iterator[None]:
        """Limits the CPU time of a whole piece of work, whatever cases it begins and ends."""
        self._current.start(TASK_CLOCK, math.inf if seconds is None else seconds)
        yield
        # Not on an exception: a MemoryError leaves its case in flight for the Death to name.
        self.end()
        self._current.stop(TASK_CLOCK)
