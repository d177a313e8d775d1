"""The names of the kernels that a process launches, from NVIDIA's profiling interface."""

import ctypes
from collections.abc import Iterator
from pathlib import Path

_DRIVER_API, _ENTER = 1, 0
# cuLaunchKernel, cuLaunchCooperativeKernel and cuLaunchKernelEx, each with its per-thread twin.
# The runtime, cuDNN, Triton and XLA all launch through these.
_LAUNCHES = (307, 442, 477, 478, 652, 653)


class _Launch(ctypes.Structure):
    """The start of `CUpti_CallbackData`."""

    _fields_ = (
        ("site", ctypes.c_int),
        ("function", ctypes.c_char_p),
        ("parameters", ctypes.c_void_p),
        ("result", ctypes.c_void_p),
        ("kernel", ctypes.c_char_p),
    )


_Callback = ctypes.CFUNCTYPE(
    None, ctypes.c_void_p, ctypes.c_int, ctypes.c_uint32, ctypes.POINTER(_Launch)
)


class Launches:
    """Stays empty where CUPTI is missing, or a profiler has taken its one subscription."""

    def __init__(self) -> None:
        self._names: set[bytes] = set()
        self._callback = _Callback(self._note)  # CUPTI holds no reference to it.
        subscriber, cupti = ctypes.c_void_p(), _cupti()
        if cupti and not cupti.cuptiSubscribe(ctypes.byref(subscriber), self._callback, None):
            for launch in _LAUNCHES:
                cupti.cuptiEnableCallback(1, subscriber, _DRIVER_API, launch)

    def take(self) -> set[bytes]:
        names, self._names = self._names, set()
        return names

    def _note(self, _: object, domain: int, __: int, launch: "ctypes._Pointer[_Launch]") -> None:
        if domain == _DRIVER_API and launch[0].site == _ENTER and launch[0].kernel:
            self._names.add(launch[0].kernel)


def _cupti() -> ctypes.CDLL | None:
    for name in _candidates():
        try:
            return ctypes.CDLL(name)
        except OSError:
            continue
    return None


def _candidates() -> Iterator[str]:
    """The framework's own, if it has loaded one; else the one beside a CUDA library that it has."""
    lines = Path("/proc/self/maps").read_text().splitlines()
    loaded = dict.fromkeys(Path(line[line.index("/") :]) for line in lines if "/libcu" in line)
    yield from (str(path) for path in loaded if path.name.startswith("libcupti.so"))
    for path in loaded:
        if "nvidia" in path.parts:
            yield from map(str, sorted(path.parents[2].glob("*/lib/libcupti.so*")))
    yield "libcupti.so"
