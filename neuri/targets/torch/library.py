"""What is known of PyTorch without importing it."""

import importlib.metadata
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from neuri._core import Rules
from neuri.errors import UserError
from neuri.graph import Graph
from neuri.program import Idioms
from neuri.targets import gpu, onnx
from neuri.targets.base import Backend, Library, PatternTable
from neuri.targets.common.control import CONTROL
from neuri.targets.common.installed import package_files
from neuri.targets.gpu.builds import require_cuda
from neuri.targets.torch import added, allowed, custom, emit, kinds

if TYPE_CHECKING:  # It imports numpy, which must not load before its threads are limited.
    from neuri.targets.testbed import Testbed

# Read when torch and numpy load. OpenBLAS starts its threads right then, and a fork loses them.
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def _names(module: str, names: str) -> tuple[str, ...]:
    return tuple(f"{module}.{name}" for name in names.split())


_IDIOMS = Idioms(
    cast=("torch.Tensor.to",),
    reshape=("torch.reshape",),
    resize=("torch.nn.functional.pad",),
    copy=("torch.clone",),
    multiply=("torch.mul",),
    view=_names("torch", "narrow select transpose permute unsqueeze diagonal reshape flatten")
    + _names("torch.Tensor", "__getitem__ __getitem__ view"),
    write=_names("torch.Tensor", "copy_ copy_ fill_ zero_ add_ mul_ sub_ neg_ clamp_ masked_fill_"),
    constant=_names("torch", "full zeros ones arange eye full_like zeros_like ones_like")
    + _names("torch.Tensor", "new_full new_ones new_zeros"),
    out_keyword="out",
    project=("torch.nn.functional.linear",),
    merge=_names("torch", "add sub mul maximum minimum cat"),
    pool=_names("torch.nn.functional", "max_pool1d max_pool2d max_pool3d")
    + _names("torch.nn.functional", "avg_pool1d avg_pool2d avg_pool3d"),
    layouts=(*kinds.LAYOUTS, "sparse_coo", "sparse_csr", "quint8"),  # These have most kernels.
    modes=kinds.MODES,
    control=CONTROL,
)


_OWN_TARGETS = _names("torch", "eager aot_eager inductor script export")
_ONNX = "torch.onnx"
# The second is loaded when it is first needed.
_CUDA_FILES = ("lib/libtorch_cuda.so", "lib/libtorch_cuda_linalg.so")


class TorchLibrary(Library):
    name = "torch"
    idioms = _IDIOMS
    has_toolchain = True
    install_command = "pip install torch expecttest (or, in a checkout, pip install '.[torch]')"

    def __init__(self, used: Sequence[str] = (), gpus: gpu.Gpus | None = None) -> None:
        """The code of ONNX, and of added backends, is watched only for targets that are `used`."""
        self.gpus = gpus
        self._used = frozenset(used)
        self.targets = _OWN_TARGETS + ((_ONNX,) if onnx.installed() else ())
        self.targets += tuple(f"torch.{name}" for name in added.names())

    @property
    def missing_targets(self) -> Mapping[str, str]:
        return {} if onnx.installed() else {_ONNX: onnx.INSTALL_COMMAND}

    def set_up_for(self, targets: Sequence[str], device: str) -> "TorchLibrary":
        gpus = gpu.gpus_for(device)
        if gpus:
            require_cuda("torch")
        for target in targets:
            added.check_name(target.removeprefix("torch."))
        return TorchLibrary(targets or self.targets, gpus)

    def version(self) -> str | None:
        try:
            return importlib.metadata.version("torch")
        except importlib.metadata.PackageNotFoundError:
            return None

    def native_files(self) -> list[Path]:
        own = package_files("torch", "lib/libtorch_cpu.so", *(_CUDA_FILES if self.gpus else ()))
        # The runtime's sites alone would hide that PyTorch's are missing.
        return own + (onnx.native_files() if own and _ONNX in self._used else [])

    def python_folders(self) -> list[Path]:
        folders = package_files("torch", "_dynamo", "_functorch", "_inductor")
        if _ONNX in self._used:
            folders += package_files("torch", "onnx") + onnx.python_folders()
        for name in added.names():
            folders += added.folders(name) if f"torch.{name}" in self._used else []
        return folders

    def custom_apis(self) -> frozenset[str]:
        return frozenset(custom.operators())

    def allows(self, api: str) -> bool:
        return api in allowed.apis()

    def refusal(self, graph: Graph) -> str | None:
        return allowed.refusal(graph.program())

    def is_private(self, api: str) -> bool:
        return api.startswith("torch.ops.aten.")

    def can_compare(self, graph: Graph) -> bool:
        return kinds.is_comparable(graph.program())

    def script(self, graph: Graph) -> str:
        return emit.script(graph.program())

    def prove_toolchain(self, cache: Path) -> str:
        self.load_for_cpu()
        from neuri.targets.torch.compile.dynamo import Compiler

        if not Compiler(cache).prove_toolchain():
            raise UserError("torch.compile compiles nothing here. Is TORCH_COMPILE_DISABLE set?")
        return "Inductor builds and runs a kernel"

    def testbed(self) -> "Testbed":
        from neuri.targets.torch.compile import TorchTestbed  # It builds on this module.

        return TorchTestbed(self)

    def pattern_table(self, rules: Rules) -> PatternTable:
        self.load_for_cpu()
        from neuri.targets.torch.patterns.table import InductorPatterns

        return InductorPatterns(rules)

    def load(self) -> Backend:
        backend = self.load_for_cpu()
        if self.gpus is None:
            return backend
        from neuri.targets.torch import cuda

        return cuda.backend(backend, self.gpus)

    def load_for_cpu(self) -> Backend:
        os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
        gpu.prepare_server(self.gpus)
        from neuri.targets.torch.backend import TorchBackend

        return TorchBackend()
