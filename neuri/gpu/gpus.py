"""The machine's GPUs, and a worker's hold on one of them.

A process that has touched the CUDA driver cannot fork. So a fork server only imports its library,
and each worker picks a GPU as it is born, and makes a context when it first needs one.
"""

import errno
import itertools
import os
import signal
import socket
import subprocess
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from neuri.errors import UserError
from neuri.gpu import driver
from neuri.gpu.errors import LAST_WORDS
from neuri.gpu.kernels import Launches

if TYPE_CHECKING:  # It imports numpy, which must not load before its threads are limited.
    from neuri.coverage import Collector

_VISIBLE, _JAX_PLATFORMS = "CUDA_VISIBLE_DEVICES", "JAX_PLATFORMS"
# For workers and for reproducers.
ENVIRONMENT = {
    # TF32 keeps 10 bits of a float32, which no tolerance of ours allows for.
    "NVIDIA_TF32_OVERRIDE": "0",
    "JAX_DEFAULT_MATMUL_PRECISION": "highest",
}
_WORKER_ENVIRONMENT = {
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # Else `torch.cuda.is_available()` starts the driver.
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # PyTorch's deterministic algorithms require it.
    # Workers share a GPU, and these two would each take all of its memory.
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    _JAX_PLATFORMS: "",  # JAX uses any device that it finds.
}


@dataclass
class _Hold:
    """What this process has of a GPU."""

    prepared: bool = False  # It is a fork server whose workers take GPUs, or one of those.
    slot: socket.socket | None = None  # Set in a worker.
    context: driver.Context | None = None
    launches: Launches | None = None
    spent: bool = False  # A kernel's assertion has cost the context.


_hold = _Hold()


@dataclass(frozen=True)
class Gpus:
    names: tuple[str, ...]  # As CUDA_VISIBLE_DEVICES takes them.
    device: str = "cuda"  # What the frameworks call them. A test may let another stand in.
    free_memory: tuple[int, ...] = field(default=(), compare=False)  # Bytes of each, at the start.

    # CPU seconds that any one run may take longer: for the context, and for loading or building
    # a kernel on first use.
    PATIENCE: ClassVar[float] = 10.0
    # Bytes that the context, cuDNN and cuBLAS may add to a worker.
    HOST_MEMORY: ClassVar[int] = 6 << 30
    # Bytes of a GPU for each worker, so that a huge allocation fails there and in no other.
    DEVICE_MEMORY: ClassVar[int] = 4 << 30
    # Bytes of GPU memory, and of RAM, that a worker's context and kernels take after some minutes.
    USUAL_DEVICE_MEMORY: ClassVar[int] = 2 << 30
    USUAL_HOST_MEMORY: ClassVar[int] = 3 << 30

    def prepare_server(self) -> None:
        os.environ.update(ENVIRONMENT | _WORKER_ENVIRONMENT)
        if not _hold.prepared:
            _hold.prepared, os.environ[_VISIBLE] = True, ",".join(self.names)
            os.register_at_fork(after_in_child=self._pick)

    def _pick(self) -> None:
        """Takes the first free slot. Slots alternate among the GPUs, and a death frees one.

        A slot is an abstract socket's name. Unlike a locked file, it needs no folder that every
        user can write to, and no other machine sees it. Nothing listens on the socket.
        """
        if _hold.slot is not None:
            return
        slot = socket.socket(socket.AF_UNIX)
        for number, name in ((n, name) for n in itertools.count() for name in self.names):
            try:
                slot.bind(f"\0neuri-gpu-{zlib.crc32(name.encode())}-{number}")
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
            else:
                _hold.slot, os.environ[_VISIBLE] = slot, name
                return

    def most_workers(self) -> int:
        """How many fit into the free memory. Each GPU gets as many, so the fullest decides."""
        return len(self.names) * (min(self.free_memory) // self.USUAL_DEVICE_MEMORY)

    @property
    def in_worker(self) -> bool:
        return _hold.slot is not None

    def start(self, set_up: Callable[[], None]) -> None:
        """Makes this worker's context and sets the library up, unless that has succeeded before."""
        if _hold.context:
            return
        if not self.in_worker:
            raise RuntimeError("only a worker may use a GPU: a fork would not survive it")
        _hold.launches = _hold.launches or Launches()
        try:
            context = driver.Context()
        except driver.DriverError as error:
            hint = " Fewer --jobs need less of its memory." if "MEMORY" in str(error) else ""
            raise NoContext(f"cannot use GPU {os.environ[_VISIBLE]}: {error}.{hint}") from None
        set_up()
        _hold.context = context

    def wait(self, may_assert: bool = False) -> bool:
        """Waits for the kernels, and dies if one has cost the context, so the graph is blamed.

        A kernel can refuse a bad index only by an assertion. With `may_assert` that is no fault:
        this returns False, and the worker lives until `after_run`.
        """
        error = _hold.context.wait() if _hold.context else None
        if error == "CUDA_ERROR_ASSERT" and may_assert:
            _hold.spent = True
        elif error:
            print(f"\n{LAST_WORDS}{error}", file=sys.stderr, flush=True)
            os._exit(1)
        return not error

    def after_run(self, collector: "Collector") -> None:
        """A worker without a context ends here, between two graphs, and is replaced."""
        if _hold.spent:
            os.kill(os.getpid(), signal.SIGKILL)
        report_kernels(collector)


def report_kernels(collector: "Collector") -> None:
    """Records the kernels launched since the last call, as sites numbered after Python's arcs."""
    if _hold.launches:
        from neuri.coverage._native import KERNEL_SITES, PYTHON_SITES

        first = collector.native_sites + PYTHON_SITES
        collector.record(
            [first + zlib.crc32(name) % KERNEL_SITES for name in _hold.launches.take()]
        )


class NoContext(UserError):
    """The GPU cannot be used. That ends the run, and says nothing about the current graph."""


def gpus_for(device: str) -> Gpus | None:
    """What `--device` asks for. Raises UserError if the machine does not have it."""
    if device == "cpu":
        return None
    if device != "cuda":
        raise UserError(f"unknown device {device!r}. The choices are cpu and cuda.")
    visible = os.environ.get(_VISIBLE)
    command = [sys.executable, "-I", "-S", driver.__file__]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    free = tuple(map(int, done.stdout.split()))
    if not free:
        why = done.stderr.strip().rpartition("\n")[2] or "the driver sees none"
        why += "" if visible is None else f" ({_VISIBLE} is {visible!r})"
        raise UserError(f"--device cuda needs an NVIDIA GPU, and none was found: {why}.")
    names = visible.split(",") if visible else map(str, range(len(free)))
    return Gpus(tuple(name.strip() for name in names)[: len(free)], free_memory=free)


def prepare_server(gpus: Gpus | None) -> None:
    """Call it before the framework is imported. Without `gpus` it hides the machine's."""
    if gpus:
        gpus.prepare_server()
    elif not _hold.prepared:
        os.environ.update({_VISIBLE: "", _JAX_PLATFORMS: "cpu"})
