"""The machine's GPUs, and a worker's hold on one of them.

A process that has touched the CUDA driver cannot fork. So a fork server only imports its library,
and each worker picks a GPU as it is born, and makes a context when it first needs one.
"""

import fcntl
import itertools
import os
import signal
import subprocess
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from neuri.errors import UserError
from neuri.targets.gpu import driver
from neuri.targets.gpu.errors import LAST_WORDS
from neuri.targets.gpu.kernels import Launches

if TYPE_CHECKING:  # It imports numpy, which must not load before its threads are limited.
    from neuri.coverage import Probe

_VISIBLE, _JAX_PLATFORMS = "CUDA_VISIBLE_DEVICES", "JAX_PLATFORMS"
# Reproducers set these too.
ENVIRONMENT = {
    # TF32 keeps 10 bits of a float32, which no tolerance of ours allows for.
    "NVIDIA_TF32_OVERRIDE": "0",
    "JAX_DEFAULT_MATMUL_PRECISION": "highest",
}
_WORKER_ENVIRONMENT = {
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # Or `torch.cuda.is_available()` starts the driver.
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # Deterministic mode insists.
    # Workers share a GPU, and these two would each take all of its memory.
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    _JAX_PLATFORMS: "",  # Any that it finds.
}


@dataclass
class _Hold:
    """What this process has of a GPU."""

    prepared: bool = False  # It is a fork server whose workers take GPUs, or one of those.
    slot: int | None = None  # A locked file's descriptor. Set in a worker.
    context: driver.Context | None = None
    launches: Launches | None = None
    spent: bool = False


_hold = _Hold()


@dataclass(frozen=True)
class Gpus:
    names: tuple[str, ...]  # As CUDA_VISIBLE_DEVICES takes them.
    device: str = "cuda"  # What the frameworks call them. A test may let another stand in.

    # CPU seconds that any one run may take longer: for the context, and for loading or building
    # a kernel on first use.
    PATIENCE: ClassVar[float] = 10.0
    # Bytes that the context, cuDNN and cuBLAS may add to a worker.
    HOST_MEMORY: ClassVar[int] = 6 << 30
    # Bytes of a GPU for each worker, so that a huge allocation fails there and in no other.
    DEVICE_MEMORY: ClassVar[int] = 4 << 30

    def prepare_server(self) -> None:
        os.environ.update(ENVIRONMENT | _WORKER_ENVIRONMENT)
        if not _hold.prepared:
            from neuri.coverage.site_map import cache_folder

            folder = cache_folder() / "gpu"
            folder.mkdir(parents=True, exist_ok=True)
            _hold.prepared, os.environ[_VISIBLE] = True, ",".join(self.names)
            os.register_at_fork(after_in_child=lambda: self._pick(folder))

    def _pick(self, folder: Path) -> None:
        """Takes the first free slot. Slots go round the GPUs, and a death frees one."""
        if _hold.slot is not None:
            return
        for turn, name in ((turn, name) for turn in itertools.count() for name in self.names):
            slot = os.open(folder / f"{zlib.crc32(name.encode())}-{turn}", os.O_CREAT | os.O_RDWR)
            try:
                fcntl.flock(slot, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(slot)
            else:
                _hold.slot, os.environ[_VISIBLE] = slot, name
                return

    @property
    def in_worker(self) -> bool:
        return _hold.slot is not None

    def start(self) -> bool:
        """Makes this worker's context, and says whether it had none."""
        if _hold.context:
            return False
        if not self.in_worker:
            raise RuntimeError("only a worker may use a GPU: a fork would not survive it")
        _hold.launches = Launches()
        try:
            _hold.context = driver.Context()
        except driver.DriverError as error:
            hint = " Fewer --jobs need less of its memory." if "MEMORY" in str(error) else ""
            raise NoContext(f"cannot use GPU {os.environ[_VISIBLE]}: {error}.{hint}") from None
        return True

    def wait(self, may_assert: bool = False) -> bool:
        """Waits for the kernels, and dies if one has cost the context, so the graph is blamed.

        A kernel can refuse a bad index only by an assertion. If that `may` happen, it is no fault,
        so the answer is False, and the worker lives until `after_run`.
        """
        error = _hold.context.wait() if _hold.context else None
        if error == "CUDA_ERROR_ASSERT" and may_assert:
            _hold.spent = True
        elif error:
            print(f"\n{LAST_WORDS}{error}", file=sys.stderr, flush=True)
            os._exit(1)
        return not error

    def after_run(self, probe: "Probe") -> None:
        """A worker without a context ends here, between two graphs, and is replaced."""
        if _hold.spent:
            os.kill(os.getpid(), signal.SIGKILL)
        report_kernels(probe)


def report_kernels(probe: "Probe") -> None:
    """Those launched since the last call, if any, as sites that follow the native ones."""
    if _hold.launches:
        from neuri.coverage._native import PYTHON_SITES

        names = _hold.launches.take()
        probe.record([probe.native_sites + zlib.crc32(name) % PYTHON_SITES for name in names])


class NoContext(Exception):
    """Not a UserError, which the loops would count against the graph in hand."""


def gpus_for(device: str) -> Gpus | None:
    """What `--device` asks for. Raises UserError if the machine does not have it."""
    if device == "cpu":
        return None
    if device != "cuda":
        raise UserError(f"unknown device {device!r}. The choices are cpu and cuda.")
    visible = os.environ.get(_VISIBLE)
    command = [sys.executable, "-I", "-S", driver.__file__]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    count = 0 if done.returncode else int(done.stdout)
    if not count:
        why = done.stderr.strip().rpartition("\n")[2] or "the driver sees none"
        why += "" if visible is None else f" ({_VISIBLE} is {visible!r})"
        raise UserError(f"--device cuda needs an NVIDIA GPU, and none was found: {why}.")
    names = visible.split(",") if visible else map(str, range(count))
    return Gpus(tuple(name.strip() for name in names)[:count])


def prepare_server(gpus: Gpus | None) -> None:
    """Call it before the framework is imported. Without `gpus` it hides the machine's."""
    if gpus:
        gpus.prepare_server()
    elif not _hold.prepared:
        os.environ.update({_VISIBLE: "", _JAX_PLATFORMS: "cpu"})
