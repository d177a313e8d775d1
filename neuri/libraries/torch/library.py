"""What is known of PyTorch without importing it."""

import importlib.metadata
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from neuri import gpu
from neuri._core import Rules
from neuri.errors import UserError
from neuri.gpu.builds import require_cuda
from neuri.graph import Graph
from neuri.graph.program import Idioms, Node, Program
from neuri.libraries.common import on_gpu
from neuri.libraries.common.control import CONTROL
from neuri.libraries.common.library import Backend, Library, PatternTable
from neuri.libraries.common.tracing import Catalogue
from neuri.libraries.torch.adapter import allowed, custom, emit, kinds, operators
from neuri.libraries.torch.adapter.stand_ins import stand_ins
from neuri.libraries.torch.stages import added, onnx_reproducer, reproducer
from neuri.libraries.torch.stages.targets import ONNX, targets
from neuri.libraries.torch.trace import TorchCatalogue
from neuri.process.installed import package_files
from neuri.runtimes import onnx
from neuri.stages.target import Claim, Executor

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


# The second is loaded when it is first needed.
_CUDA_FILES = ("lib/libtorch_cuda.so", "lib/libtorch_cuda_linalg.so")


class TorchLibrary(Library):
    name = "torch"
    idioms = _IDIOMS
    model_imports = ("torch",)
    has_toolchain = True
    audited_traits = frozenset({"random", "unordered"})
    install_command = "pip install torch expecttest (or, in a checkout, pip install '.[torch]')"

    def __init__(self, used: Sequence[str] = (), gpus: gpu.Gpus | None = None) -> None:
        """The code of ONNX, and of added backends, is watched only for targets that are `used`."""
        self.gpus = gpus
        self._used = frozenset(used)
        self.targets = targets(bool(gpus))

    @property
    def missing_targets(self) -> Mapping[str, str]:
        return {} if onnx.installed() else {ONNX: onnx.INSTALL_COMMAND}

    def set_up_for(self, targets: Sequence[str], device: str) -> "TorchLibrary":
        gpus = gpu.gpus_for(device)
        if gpus:
            require_cuda("torch")
        for target in targets:
            added.check_name(target.removeprefix("torch."))
        return TorchLibrary(targets or list(self.targets), gpus)

    def catalogue(self) -> Catalogue:
        return TorchCatalogue()

    def version(self) -> str | None:
        try:
            return importlib.metadata.version("torch")
        except importlib.metadata.PackageNotFoundError:
            return None

    def native_files(self) -> list[Path]:
        own = package_files("torch", "lib/libtorch_cpu.so", *(_CUDA_FILES if self.gpus else ()))
        # The runtime's sites alone would hide that PyTorch's are missing.
        return own + (onnx.native_files() if own and ONNX in self._used else [])

    def python_folders(self) -> list[Path]:
        folders = package_files("torch", "_dynamo", "_functorch", "_inductor")
        if ONNX in self._used:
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
        from neuri.libraries.torch.executor.compiler import Compiler

        if not Compiler(cache).prove_toolchain():
            raise UserError("torch.compile compiles nothing here. Is TORCH_COMPILE_DISABLE set?")
        return "Inductor builds and runs a kernel"

    def executor(self, cache: Path) -> Executor:
        # Read on import. With the default of 1,000, one compile evicts what the last one learnt.
        os.environ.setdefault("SYMPY_CACHE_SIZE", "50000")
        backend = self.load_for_cpu()
        from neuri.libraries.torch.executor.executor import TorchExecutor

        executor = TorchExecutor(backend, cache)
        if self.gpus is None:
            return executor
        from neuri.libraries.torch.cuda import TorchSide

        gpus = self.gpus
        return on_gpu.executor(executor, TorchSide(gpus.device), gpus, onnx.STAGES)

    def environment(self, cache: Path) -> dict[str, str]:
        return {
            "TMPDIR": str(cache),  # Inductor keeps its precompiled headers under this.
            "TORCHINDUCTOR_CACHE_DIR": "inductor",  # In the working folder, which is thrown away.
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
            "TORCHINDUCTOR_VEC_ISA_OK": "1",
        }

    def operator(self, api: str) -> str:
        return operators.operator(api)

    def family(self, api: str) -> str | None:
        return operators.family(api)

    def shared_cause(self, program: Program, kind: str, message: str) -> str | None:
        return operators.shared_cause(program, kind, message)

    def stand_ins(self, node: Node) -> Iterable[Node]:
        return stand_ins(node)

    def reproducer(self, graph: Graph, claim: Claim) -> str:
        if claim.pipeline and claim.pipeline.stage in onnx.STAGES:
            return onnx_reproducer.reproducer(graph.program(), claim)
        gpus = self.gpus
        return reproducer.reproducer(graph.program(), claim, gpus.device if gpus else None)

    def pattern_table(self, rules: Rules) -> PatternTable:
        self.load_for_cpu()
        from neuri.libraries.torch.patterns.table import InductorPatterns

        return InductorPatterns(rules)

    def load(self) -> Backend:
        backend = self.load_for_cpu()
        if self.gpus is None:
            return backend
        from neuri.libraries.torch import cuda

        return cuda.backend(backend, self.gpus)

    def load_for_cpu(self) -> Backend:
        os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
        gpu.prepare_server(self.gpus)
        from neuri.libraries.torch.backend import TorchBackend

        return TorchBackend()
