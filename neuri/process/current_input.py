"""The case that a worker is running, its time limits and its exit status, in shared memory.

They outlast the worker, so the coordinator can tell which case killed it.
"""

import mmap
import os
from dataclasses import dataclass

from neuri.process.libc import memory_file

# Pages cost nothing until they are touched, so this can be far above any real case.
MAX_CASE_BYTES = 64 << 20

# The header is an array of doubles, each written by one aligned store. A *clock* is two of them: a
# serial number, which is odd while the clock runs, and its limit in seconds.
CASE_CLOCK = 0
TASK_CLOCK = 2  # Limits one item of a pool, or one `Server.run`, which may run many cases.
_CASE_LENGTH = 4
_EXITED, _EXIT_CODE, _CPU_SECONDS, _PEAK_RSS = range(5, 9)
_HEADER_BYTES = 128


@dataclass(frozen=True)
class Exit:
    code: int  # Negative for a signal.
    cpu_seconds: float
    peak_rss: int


def create_input_file() -> int:
    fd = memory_file("neuri-current-input")
    os.ftruncate(fd, _HEADER_BYTES + MAX_CASE_BYTES)
    return fd


class CurrentInput:
    def __init__(self, fd: int) -> None:
        self._memory = mmap.mmap(fd, 0)
        self._header = memoryview(self._memory)[:_HEADER_BYTES].cast("d")

    def close(self) -> None:
        self._header.release()
        self._memory.close()

    def start(self, clock: int, seconds: float) -> None:
        self.stop(clock)
        self._header[clock + 1] = seconds
        self._header[clock] += 1

    def stop(self, clock: int) -> None:
        self._header[clock] += self._header[clock] % 2

    def serial(self, clock: int) -> int:
        return int(self._header[clock])

    def limit(self, clock: int) -> float:
        return self._header[clock + 1]

    def begin_case(self, case: bytes, seconds: float) -> None:
        length = len(case)
        if length > MAX_CASE_BYTES:
            raise ValueError(f"a case of {length} bytes is above the limit of {MAX_CASE_BYTES}")
        self.stop(CASE_CLOCK)  # So that a half-written case is never in flight.
        self._memory[_HEADER_BYTES : _HEADER_BYTES + length] = case
        self._header[_CASE_LENGTH] = length
        self.start(CASE_CLOCK, seconds)

    def case(self) -> bytes | None:
        """The case in flight; None too if the worker moved on while it was being read."""
        serial = self.serial(CASE_CLOCK)
        case = self._memory[_HEADER_BYTES : _HEADER_BYTES + int(self._header[_CASE_LENGTH])]
        return case if serial % 2 and serial == self.serial(CASE_CLOCK) else None

    def post_exit(self, ended: Exit) -> None:
        self._header[_EXIT_CODE] = ended.code
        self._header[_CPU_SECONDS] = ended.cpu_seconds
        self._header[_PEAK_RSS] = ended.peak_rss
        self._header[_EXITED] = 1

    def exit(self) -> Exit | None:
        header = self._header
        if not header[_EXITED]:
            return None
        return Exit(int(header[_EXIT_CODE]), header[_CPU_SECONDS], int(header[_PEAK_RSS]))
