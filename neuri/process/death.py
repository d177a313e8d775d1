"""How a worker died."""

import os
import re
import signal
from dataclasses import dataclass
from enum import StrEnum

# Asks a worker to write its stacks and die.
STACK_REQUEST = signal.SIGUSR2
# A worker's exit status after a MemoryError. Libraries that call `exit` use small numbers or 255.
EXIT_OUT_OF_MEMORY = 112

_SIGNAL_LINE = re.compile(r"^signal ([0-9a-f]+)\n", re.MULTILINE)
_FRAME_LINE = re.compile(r"^frame ([0-9a-f]+) ([0-9a-f]+) (.*)\n", re.MULTILINE)
_PYTHON_LINE = re.compile(r"^  File .*$", re.MULTILINE)
# What libstdc++ or libc++ prints when nothing catches a failed allocation.
_BAD_ALLOC = re.compile(r"terminat.*std::bad_alloc.*\n(.*what\(\).*\n)?\Z")


class DeathKind(StrEnum):
    CRASH = "crash"
    HANG = "hang"
    MEMORY = "memory"
    EXIT = "exit"  # Something called `exit`.
    # By a user, or by the kernel for want of memory. That says nothing of the case in flight.
    KILLED = "killed"


@dataclass(frozen=True)
class Frame:
    file: str  # Empty for code that was generated in memory.
    offset: int  # In the file.
    function: str | None  # Demangled; None where the file has no symbol for it.

    def __str__(self) -> str:
        return self.function or f"{os.path.basename(self.file) or '?'}+{self.offset:#x}"


@dataclass(frozen=True)
class Death:
    kind: DeathKind
    signal: str | None = None  # "SIGSEGV". None for an exit, and when we ended the worker.
    exit_code: int | None = None
    case: bytes | None = None  # None if no case was in flight, or a whole task ran out of time.
    native_stack: tuple[Frame, ...] = ()  # Innermost first.
    python_stack: str = ""  # Innermost first, a line a frame.
    stderr: str = ""  # The tail of the worker's output, earlier cases included.

    def __str__(self) -> str:
        if self.kind is DeathKind.EXIT:
            return f"exit with status {self.exit_code}"
        return f"{self.kind} ({self.signal})" if self.signal else str(self.kind)


def was_killed(event: object) -> bool:
    return isinstance(event, Death) and event.kind is DeathKind.KILLED


@dataclass(frozen=True)
class Breach:
    """A limit that the coordinator saw a worker pass."""

    kind: DeathKind
    case: bytes | None


def explain(code: int, breach: Breach | None, case: bytes | None, report: str, log: str) -> Death:
    """Reads a death from the exit code (negative for a signal) and the crash handler's report."""
    # The handler itself may die of another signal than the one that it was called for.
    reported = _SIGNAL_LINE.search(report)
    number = int(reported[1], 16) if reported and code < 0 else -code
    name, exit_code = None, None
    if breach and (number <= 0 or number in (STACK_REQUEST, signal.SIGKILL)):
        kind, case = breach.kind, breach.case
    elif code == EXIT_OUT_OF_MEMORY:
        kind = DeathKind.MEMORY
    elif code >= 0:
        kind, exit_code = DeathKind.EXIT, code
    elif code == -signal.SIGKILL and not reported:
        kind, name = DeathKind.KILLED, _signal_name(number)
    else:
        name = _signal_name(number)
        starved = number == signal.SIGABRT and _BAD_ALLOC.search(log)
        kind = DeathKind.MEMORY if starved else DeathKind.CRASH
    python_stack = "\n".join(_PYTHON_LINE.findall(report))
    return Death(kind, name, exit_code, case, _native_stack(report), python_stack, log)


def _signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")


def _native_stack(report: str) -> tuple[Frame, ...]:
    lines = sorted((int(d, 16), int(o, 16), file) for d, o, file in _FRAME_LINE.findall(report))
    if not lines:
        return ()
    # Imported late: numpy and pyelftools would triple the start-up time of every fork server.
    from neuri.process.symbols import function_at

    return tuple(Frame(file, offset, function_at(file, offset)) for _, offset, file in lines)
