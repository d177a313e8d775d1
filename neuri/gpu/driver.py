"""The few calls of the CUDA driver that we make ourselves.

Run as a script, it prints the free bytes of each GPU. That takes a process of its own, since one
that has called the driver can no longer fork.
"""

import ctypes
import sys
from collections.abc import Iterator
from functools import cache

_LIBRARY = "libcuda.so.1"
_KERNEL_NODE, _CHILD_GRAPH_NODE = 0, 4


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


class _KernelNode(ctypes.Structure):
    """`CUDA_KERNEL_NODE_PARAMS_v2`. It has either a function or a kernel."""

    _fields_ = (
        ("function", ctypes.c_void_p),
        ("extents", ctypes.c_uint * 7),
        ("arguments", ctypes.c_void_p * 2),
        ("kernel", ctypes.c_void_p),
        ("context", ctypes.c_void_p),
    )


def kernels_of(graph: int | None) -> Iterator[bytes]:
    """The names of the kernels in a CUDA graph."""
    size = ctypes.c_size_t()
    _call("cuGraphGetNodes", ctypes.c_void_p(graph), None, ctypes.byref(size))
    if not size.value:
        return
    nodes = (ctypes.c_void_p * size.value)()
    _call("cuGraphGetNodes", ctypes.c_void_p(graph), nodes, ctypes.byref(size))
    for node in map(ctypes.c_void_p, nodes):
        kind = ctypes.c_int()
        _call("cuGraphNodeGetType", node, ctypes.byref(kind))
        if kind.value == _CHILD_GRAPH_NODE:
            child = ctypes.c_void_p()
            _call("cuGraphChildGraphNodeGetGraph", node, ctypes.byref(child))
            yield from kernels_of(child.value)
        elif kind.value == _KERNEL_NODE:
            launch, name = _KernelNode(), ctypes.c_char_p()
            _call("cuGraphKernelNodeGetParams_v2", node, ctypes.byref(launch))
            getter = "cuFuncGetName" if launch.function else "cuKernelGetName"
            _call(getter, ctypes.byref(name), ctypes.c_void_p(launch.function or launch.kernel))
            yield name.value or b""


class Context:
    """The primary context of a GPU. Frameworks use that of the first visible one."""

    def __init__(self, ordinal: int = 0) -> None:
        device, self._handle = ctypes.c_int(), ctypes.c_void_p()
        _call("cuInit", 0)
        _call("cuDeviceGet", ctypes.byref(device), ordinal)
        _call("cuDevicePrimaryCtxRetain", ctypes.byref(self._handle), device)

    def free_memory(self) -> int:
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        _call("cuCtxSetCurrent", self._handle)
        _call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
        return free.value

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
        print(*(Context(ordinal).free_memory() for ordinal in range(count())))
    except DriverError as error:
        sys.exit(str(error))
