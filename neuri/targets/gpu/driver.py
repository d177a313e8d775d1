"""The few calls of the CUDA driver that we make ourselves.

Run as a script, it prints the number of GPUs: a process that has asked can no longer fork.
"""

import ctypes
import sys
from functools import cache

_LIBRARY = "libcuda.so.1"


class DriverError(Exception):
    """The message is the driver's name for the error, or says why there is no driver."""


@cache
def _driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(_LIBRARY)
    except OSError:
        raise DriverError(f"NVIDIA's driver ({_LIBRARY}) is not installed") from None


def _call(function: str, *arguments: object) -> None:
    if code := getattr(_driver(), function)(*arguments):
        name = ctypes.c_char_p()
        _driver().cuGetErrorName(code, ctypes.byref(name))
        raise DriverError(name.value.decode() if name.value else f"CUDA error {code}")


def count() -> int:
    number = ctypes.c_int()
    _call("cuInit", 0)
    _call("cuDeviceGetCount", ctypes.byref(number))
    return number.value


class Context:
    """The primary context of the first visible GPU, which is the one that frameworks use."""

    def __init__(self) -> None:
        device, self._handle = ctypes.c_int(), ctypes.c_void_p()
        _call("cuInit", 0)
        _call("cuDeviceGet", ctypes.byref(device), 0)
        _call("cuDevicePrimaryCtxRetain", ctypes.byref(self._handle), device)

    def wait(self) -> str | None:
        """Waits for every kernel. An error that comes up here stays until the process ends."""
        try:
            _call("cuCtxSetCurrent", self._handle)
            _call("cuCtxSynchronize")
        except DriverError as error:
            return str(error)
        return None


if __name__ == "__main__":
    try:
        print(count())
    except DriverError as error:
        sys.exit(str(error))
