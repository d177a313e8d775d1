"""System calls that Python's `os` lacks, in all of its builds or in some."""

import ctypes
import functools
import os

_MFD_CLOEXEC = 1


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def prctl(option: int, value: int) -> None:
    if _libc().prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))) != 0:
        raise OSError(ctypes.get_errno(), f"prctl({option}) failed")


def memory_file(name: str) -> int:
    """The descriptor of an empty file in memory. conda-forge's Python has no `os.memfd_create`."""
    fd: int = _libc().memfd_create(os.fsencode(name), _MFD_CLOEXEC)
    if fd < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return fd
