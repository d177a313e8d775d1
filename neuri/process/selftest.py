"""Proves that this machine tells a worker's possible ends apart."""

import ctypes
from collections.abc import Callable
from contextlib import ExitStack

from neuri.errors import UserError
from neuri.process.channel import Channel
from neuri.process.death import Death
from neuri.process.link import RemoteError
from neuri.process.server import Server

_CASE = b"self-test"
_HANG_SECONDS = 0.1
# Never reached, unless the machine is broken.
_AMPLE_SECONDS = 10.0


def self_test(server: Server | None = None, *, thorough: bool = False) -> list[str]:
    """Returns the names of the checks passed, or raises UserError.

    Given a server, it also proves that the library has not broken crash capture. `thorough` adds a
    hang and a huge allocation.
    """
    with ExitStack() as stack:
        server = server or stack.enter_context(Server(object))
        checks: list[tuple[str, Callable[..., object], str]] = [
            ("success", _succeed, "success"),
            ("exception", _raise, "exception"),
            ("crash", _crash, "crash (SIGSEGV)"),
        ]
        if thorough:
            checks += [("hang", _hang, "hang"), ("huge allocation", _allocate, "memory")]
        server.ready()
        for name, function, expected in checks:
            seen = _observe(server, function)
            if seen != expected:
                raise UserError(
                    f"the worker self-test failed: a planted {name} was seen as: {seen}\n"
                    "Run neuri without a debugger or preloaded signal handlers, on Linux with "
                    "/proc mounted and resource limits in force."
                )
        return [name for name, _, _ in checks]


def _observe(server: Server, function: Callable[..., object]) -> str:
    try:
        result = server.run(function, server.limits.memory, seconds=_AMPLE_SECONDS)
    except RemoteError as error:
        if _PlantedError.__name__ in str(error):
            return "exception"
        raise
    if not isinstance(result, Death):
        return "success"
    if result.case != _CASE:
        return f"{result}, without its case"
    if result.signal and not result.native_stack:
        return f"{result}, without its stack"
    return str(result)


class _PlantedError(Exception):
    pass


def _succeed(_state: object, channel: Channel, _allowance: int) -> None:
    channel.begin(_CASE, _AMPLE_SECONDS)


def _raise(_state: object, _channel: Channel, _allowance: int) -> None:
    raise _PlantedError


def _crash(_state: object, channel: Channel, _allowance: int) -> None:
    channel.begin(_CASE, _AMPLE_SECONDS)
    ctypes.string_at(0)


def _hang(_state: object, channel: Channel, _allowance: int) -> None:
    channel.begin(_CASE, _HANG_SECONDS)
    while True:
        pass


def _allocate(_state: object, channel: Channel, allowance: int) -> None:
    channel.begin(_CASE, _AMPLE_SECONDS)
    bytes(2 * allowance)  # Zero pages that are never touched, so harmless if the limit fails.
