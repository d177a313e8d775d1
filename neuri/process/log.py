"""A process's output, kept in memory and cut down to its tail."""

import fcntl
import os

from neuri.process.libc import memory_file

# Room for an assertion's message and the C++ stack that some libraries print after it.
_TAIL_BYTES = 16 << 10
_TRIM_BYTES = 1 << 20


class Log:
    """A file rather than a pipe, so that a writer never waits for us."""

    def __init__(self) -> None:
        self.fd = memory_file("neuri-log")
        fcntl.fcntl(self.fd, fcntl.F_SETFL, os.O_APPEND)
        self._before_trim = b""

    def close(self) -> None:
        os.close(self.fd)

    def trim(self) -> None:
        if os.fstat(self.fd).st_size > _TRIM_BYTES:
            self._before_trim = self._tail()
            os.ftruncate(self.fd, 0)

    def whole(self) -> str:
        return os.pread(self.fd, os.fstat(self.fd).st_size, 0).decode(errors="replace")

    def tail(self) -> str:
        return self._tail().decode(errors="replace")

    def _tail(self) -> bytes:
        start = max(0, os.fstat(self.fd).st_size - _TAIL_BYTES)
        return (self._before_trim + os.pread(self.fd, _TAIL_BYTES, start))[-_TAIL_BYTES:]
