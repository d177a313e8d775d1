"""Interrupts a compile that takes as long as dozens of others. Killing it would lose its batch."""

import signal
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

TOO_SLOW = "too slow to compile"
_AGAIN_SECONDS = 0.5


class _Interrupt(BaseException):
    """Not an Exception, so that the compiler does not catch it and go on."""


@contextmanager
def giving_up_after(seconds: float | None) -> Iterator[None]:
    """Raises TimeoutError once this process has used that much CPU time. Children do not count."""
    if seconds is None:
        yield
        return
    if seconds <= 0:
        raise TimeoutError(TOO_SLOW)
    signal.signal(signal.SIGPROF, _interrupt)
    signal.setitimer(signal.ITIMER_PROF, seconds, _AGAIN_SECONDS)
    try:
        yield
    except _Interrupt:
        raise TimeoutError(TOO_SLOW) from None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _interrupt(_: int, frame: FrameType | None) -> None:
    """A module that is left half imported would fail every later compile."""
    if all("importlib" not in each.f_code.co_filename for each, _ in traceback.walk_stack(frame)):
        raise _Interrupt
