"""The names of the kernels that a process launches, from NVIDIA's profiling interface."""

import ctypes
import re
from collections.abc import Iterator
from pathlib import Path

from neuri.gpu import driver

_DRIVER_API, _ENTER = 1, 0
# CUPTI's numbers for the driver's functions. Most have a twin for per-thread streams.
# cuLaunchKernel, cuLaunchCooperativeKernel and cuLaunchKernelEx.
_KERNEL_LAUNCHES = (307, 442, 477, 478, 652, 653)
# The forms of cuGraphInstantiate, and cuGraphLaunch, through which XLA launches most kernels.
_INSTANTIATIONS = (513, 578, 643, 656, 657)
_GRAPH_LAUNCHES = (514, 515)
# Compilers name a kernel after the operators that they fused into it, so each new combination
# would look like new code. Only the group, which is the kind of kernel, counts.
_GENERATED = re.compile(
    rb"(triton_[a-z]{3})(?:_fused)?(?:_.*)?"  # Inductor: triton_poi_fused_add_mul_0
    rb"|(fused|wrapped)_.*"  # TorchScript: fused_add_mul. XLA: wrapped_add
    rb"|(loop|input|gemm|triton|fusion)(?:\w*fusion\w*|(?:_\d+)+)"  # XLA: loop_add_fusion_1
)


class _Call(ctypes.Structure):
    """The start of `CUpti_CallbackData`."""

    _fields_ = (
        ("site", ctypes.c_int),
        ("function", ctypes.c_char_p),
        ("arguments", ctypes.POINTER(ctypes.c_void_p)),
        ("result", ctypes.POINTER(ctypes.c_int)),
        ("kernel", ctypes.c_char_p),  # Set only for the launch of one kernel.
    )


_Callback = ctypes.CFUNCTYPE(
    None, ctypes.c_void_p, ctypes.c_int, ctypes.c_uint32, ctypes.POINTER(_Call)
)


class Launches:
    """Collects the names. It gets none if CUPTI is missing, or a profiler has subscribed to it."""

    def __init__(self) -> None:
        self._names: set[bytes] = set()
        self._graphs: dict[int | None, list[bytes]] = {}  # The kernels of each CUDA graph.
        self._callback = _Callback(self._note)  # CUPTI holds no reference to it.
        subscriber, cupti = ctypes.c_void_p(), _cupti()
        if cupti and not cupti.cuptiSubscribe(ctypes.byref(subscriber), self._callback, None):
            for number in _KERNEL_LAUNCHES + _INSTANTIATIONS + _GRAPH_LAUNCHES:
                cupti.cuptiEnableCallback(1, subscriber, _DRIVER_API, number)

    def take(self) -> set[bytes]:
        names, self._names = self._names, set()
        return set(map(site_name, names))

    def _note(self, _: object, domain: int, number: int, data: "ctypes._Pointer[_Call]") -> None:
        if domain != _DRIVER_API:
            return
        call = data[0]
        if call.site == _ENTER:
            if number in _GRAPH_LAUNCHES:
                self._names.update(self._graphs.get(call.arguments[0], ()))
            elif number in _KERNEL_LAUNCHES and call.kernel:
                self._names.add(call.kernel)
        elif number in _INSTANTIATIONS and not call.result[0]:
            # A launch names only the executable graph, whose nodes cannot be listed.
            executable = ctypes.c_void_p.from_address(call.arguments[0]).value
            self._graphs[executable] = list(driver.kernels_of(call.arguments[1]))


def site_name(kernel: bytes) -> bytes:
    generated = _GENERATED.fullmatch(kernel)
    return generated[generated.lastindex or 0] if generated else kernel


def _cupti() -> ctypes.CDLL | None:
    for name in _candidates():
        try:
            return ctypes.CDLL(name)
        except OSError:
            continue
    return None


def _candidates() -> Iterator[str]:
    """Where CUPTI may be: loaded already, or beside another CUDA library that is loaded."""
    lines = Path("/proc/self/maps").read_text().splitlines()
    loaded = dict.fromkeys(Path(line[line.index("/") :]) for line in lines if "/libcu" in line)
    yield from (str(path) for path in loaded if path.name.startswith("libcupti.so"))
    for path in loaded:
        if "nvidia" in path.parts:
            yield from map(str, sorted(path.parents[2].glob("*/lib/libcupti.so*")))
    yield "libcupti.so"
