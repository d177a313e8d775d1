"""Which lines of a compiler's Python code a case runs, and whether two cases share a helper."""

import os
import sys
import sysconfig
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any, NamedTuple, TypeAlias

from neuri.libraries.common import plugins

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


class Line(NamedTuple):
    module: str
    function: str
    number: int


# Each line that ran, with the lines that called its function.
Trace: TypeAlias = dict[Line, set[Line]]


class LineTracer:
    """Follows these modules, plug-ins, and code that is not installed, such as a user's patches."""

    def __init__(self, modules: tuple[str, ...], library: str) -> None:
        self.trace: Trace = {}
        self._modules = (*modules, *plugins.packages())
        self._not_followed = ("neuri", library)
        self._followed: dict[CodeType, bool] = {}

    @contextmanager
    def recording(self) -> Iterator[None]:
        outer = sys.gettrace()
        sys.settrace(self._called)
        try:
            yield
        finally:
            sys.settrace(outer)

    def _called(self, frame: FrameType, *_: object) -> Any:
        if not self._follows(frame):
            return None
        caller = frame.f_back
        while caller and not self._follows(caller):
            caller = caller.f_back
        callers = [_line(caller)] if caller else []

        def step(frame: FrameType, event: str, _: object) -> Any:
            if event == "line":
                self.trace.setdefault(_line(frame), set()).update(callers)
            return step

        return step

    def _follows(self, frame: FrameType) -> bool:
        code = frame.f_code
        if code not in self._followed:
            module, file = frame.f_globals.get("__name__") or "", code.co_filename
            is_named = any(f"{module}.".startswith(f"{each}.") for each in self._modules)
            is_foreign = os.path.isabs(file) and not file.startswith(_INSTALLED)
            is_foreign &= module.partition(".")[0] not in self._not_followed
            self._followed[code] = is_named or is_foreign
        return self._followed[code]


def _line(frame: FrameType) -> Line:
    module = frame.f_globals.get("__name__") or ""
    return Line(module, frame.f_code.co_qualname, frame.f_lineno)


def shared_helper(first: Trace, second: Trace, passing: Collection[Line]) -> str | None:
    """A function with lines that both failing cases run, and that no passing case does.

    Code that only hands each case on to its operator's own code is shared too, but is no helper.
    """
    shared = (first.keys() & second.keys()).difference(passing)
    own = [set(trace).difference(shared, passing) for trace in (first, second)]
    traces = list(zip((first, second), own, strict=True))
    entered = {line[:2] for line in passing}
    dispatchers = {
        caller[:2] for trace, lines in traces for line in lines for caller in trace[line]
    }
    for line in sorted(shared):
        is_called = all(trace[line] & lines for trace, lines in traces)
        is_leaf = line[:2] not in entered and line[:2] not in dispatchers
        if is_called or is_leaf or not all(own):
            return f"{line.module}.{line.function}"
    return None


def part_ways(first: Trace, second: Trace) -> bool:
    """Whether each case runs lines that the other does not."""
    return bool(first.keys() - second.keys() and second.keys() - first.keys())
