"""Decides, from outside, whether a worker has passed its limits."""

import time

from neuri.process import procfs
from neuri.process.current_input import CASE_CLOCK, TASK_CLOCK, CurrentInput
from neuri.process.death import Breach, DeathKind
from neuri.process.limits import Limits

# The wall-clock backstop holds on a machine that gives a worker a twentieth of a core.
_OVERLOAD = 20
# Reading the CPU time of a process tree takes milliseconds, so quicker cases are never measured.
_MEASURE_SECONDS = 0.05


class _Timer:
    """Follows one clock of a `CurrentInput`.

    A worker cannot read its CPU time without a system call, so the count starts here, a little
    after the case did. The error is always in the case's favour.
    """

    def __init__(self, pid: int, current: CurrentInput, clock: int, stall_seconds: float) -> None:
        self._pid = pid
        self._current = current
        self._clock = clock
        self._stall_seconds = stall_seconds
        self._serial = 0
        self._first_seen = 0.0
        self._next_measure = 0.0
        self._cpu_at_start: float | None = None

    def expired(self, now: float) -> bool:
        serial = self._current.serial(self._clock)
        if serial != self._serial:
            self._serial, self._first_seen, self._cpu_at_start = serial, now, None
            self._next_measure = now + _MEASURE_SECONDS
        if serial % 2 == 0 or now < self._next_measure:
            return False
        limit = self._current.limit(self._clock)
        cpu = procfs.tree_cpu_seconds(self._pid)
        if self._cpu_at_start is None:
            self._cpu_at_start = cpu
        left = limit - (cpu - self._cpu_at_start)
        # A worker on one core cannot use up its CPU time sooner than this.
        self._next_measure = now + max(left, _MEASURE_SECONDS)
        stalled = now - self._first_seen > self._stall_seconds + _OVERLOAD * limit
        return (left <= 0 or stalled) and self.unchanged()

    def unchanged(self) -> bool:
        return self._current.serial(self._clock) == self._serial


class Watchdog:
    def __init__(self, pid: int, current: CurrentInput, limits: Limits, rss_at_fork: int) -> None:
        self._pid = pid
        self._current = current
        self._max_rss = rss_at_fork + limits.memory
        self._case = _Timer(pid, current, CASE_CLOCK, limits.stall_seconds)
        self._task = _Timer(pid, current, TASK_CLOCK, limits.stall_seconds)

    def breach(self) -> Breach | None:
        now = time.monotonic()
        if self._case.expired(now):
            case = self._current.case()
            if self._case.unchanged():
                return Breach(DeathKind.HANG, case)
        if self._task.expired(now):
            # The case that happens to be in flight is within its own limit, and not to blame.
            return Breach(DeathKind.HANG, None)
        if procfs.rss(self._pid) > self._max_rss:
            return Breach(DeathKind.MEMORY, self._current.case())
        return None
