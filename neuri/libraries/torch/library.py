"""What is known of PyTorch without importing it."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

from neuri import gpu
from neuri._core import Rules
from neuri.errors import UserError
from neuri.graph import Graph
from neuri.graph.program import Idioms
from neuri.libraries.common import plugins
from neuri.libraries.common.control import CONTROL
from neuri.libraries.common.executor import Executor
from neuri.libraries.common.library import Backend, Library, PatternTable, Tracker
from neuri.libraries.common.overrides import Setting
from neuri.libraries.common.tracing import Catalogue
from neuri.libraries.torch.adapter import (
    allowed,
    constructs,
    custom,
    emit,
    kinds,
    loops,
    operators,
    overrides,
    sizes,
    spellings,
)
from neuri.libraries.torch.adapter.dialect import DIALECT
from neuri.libraries.torch.adapter.keywords import with_rare_keywords
from neuri.libraries.torch.adapter.numbers import with_a_number
from neuri.libraries.torch.adapter.samples import sample_calls
from neuri.libraries.torch.adapter.stand_ins import plainest_alike, stand_ins
from neuri.libraries.torch.data import regions
from neuri.libraries.torch.stages import aoti, compile, eager, export, onnx, torchscript
from neuri.libraries.torch.stages.base import TorchStage
from neuri.libraries.torch.trace import TorchCatalogue
from neuri.process.installed import package_files
from neuri.runtimes import openvino
from neuri.stages.target import Target

_TARGETS = (
    eager.TARGET,
    compile.AOT_EAGER_TARGET,
    compile.INDUCTOR_TARGET,
    torchscript.TARGET,
    export.TARGET,
    onnx.TARGET,
    onnx.target("torch.openvino", openvino.RUNTIME),
    aoti.TARGET,
)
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
# PyTorch loads the second when it first needs it.
_CUDA_FILES = ("lib/libtorch_cuda.so", "lib/libtorch_cuda_linalg.so")


class TorchLibrary(Library):
    name = "torch"
    everyday = Path(__file__).with_name("data") / "everyday.txt"
    idioms = _IDIOMS
    dialect = DIALECT
    model_imports = ("torch",)
    graph_break = "torch._dynamo.graph_break()"
    has_short_scripts = True
    tracker = Tracker(
        "https://github.com/pytorch/pytorch/issues",
        "🐛 Describe the bug",
        script="",
        environment="python -m torch.utils.collect_env",
        label="topic: fuzzer",
    )
    # Not `decomposition`, as a compiler that uses the same formula would seem to be borne out.
    other_kernels = ("onednn", "attention")
    has_toolchain = True
    abbreviations = MappingProxyType({"f": "torch.nn.functional", "aten": "torch.ops.aten"})
    audited_traits = frozenset({"random", "unordered", "sign", "uninitialised"})
    install_command = "pip install torch expecttest (or, in a checkout, pip install '.[torch]')"
    operator = staticmethod(operators.operator)
    plain_spelling = staticmethod(spellings.operator)
    region_of = staticmethod(regions.region_of)
    public_names = staticmethod(regions.public_names)
    family = staticmethod(operators.family)
    series = staticmethod(operators.series)
    construct = staticmethod(constructs.construct)
    writes_in_place = staticmethod(operators.writes_in_place)
    is_view = staticmethod(operators.is_view)
    plainest_alike = staticmethod(plainest_alike)
    stand_ins = staticmethod(stand_ins)
    sample_calls = staticmethod(sample_calls)
    fusable_chain = staticmethod(loops.program)
    with_rare_keywords = staticmethod(with_rare_keywords)
    with_a_number = staticmethod(with_a_number)
    size_dialect = sizes.DIALECT

    @property
    def has_combinations(self) -> bool:  # type: ignore[override]
        return not self.gpus

    def own_targets(self) -> Sequence[Target]:
        return _TARGETS

    def plugin_groups(self) -> plugins.Groups:
        runtimes = plugins.of_runtimes(onnx.target)
        return {**super().plugin_groups(), **runtimes, plugins.BACKENDS: compile.added_target}

    def on_gpu(self, target: Target) -> Target:
        # Scripted code makes its constants on the CPU, whatever the default device.
        variants = tuple(each for each in target.variants if each not in ("script", "parallel"))
        return replace(target, variants=variants).on_gpu(TorchStage(gpu.STAGE))

    def catalogue(self) -> Catalogue:
        return TorchCatalogue()

    def own_native_files(self) -> list[Path]:
        return package_files("torch", "lib/libtorch_cpu.so", *(_CUDA_FILES if self.gpus else ()))

    def own_python_folders(self) -> list[Path]:
        return package_files("torch", "_dynamo", "_functorch", "_inductor")

    def custom_apis(self) -> frozenset[str]:
        return frozenset(custom.operators())

    def apis(self) -> Collection[str]:
        return allowed.apis()

    def settings(self) -> list[Setting]:
        return overrides.settings()

    def with_overrides_in(self, script: str) -> str:
        return overrides.in_script(script, self.overrides)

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
        from neuri.libraries.torch.cuda import TorchDevice
        from neuri.libraries.torch.executor.executor import TorchExecutor

        device = TorchDevice(self.gpus) if self.gpus else None
        return TorchExecutor(backend, device, cache, self.overrides)

    def environment(self, cache: Path) -> dict[str, str]:
        return {
            "TMPDIR": str(cache),  # Inductor keeps its precompiled headers under this.
            "TORCHINDUCTOR_CACHE_DIR": "inductor",  # In the working folder, which is thrown away.
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
            "SYMPY_CACHE_SIZE": "20000",  # With 1,000, one graph's indices push out another's.
            "TORCHINDUCTOR_VEC_ISA_OK": "1",
        }

    def pattern_table(self, rules: Rules) -> PatternTable:
        self.load_for_cpu()
        from neuri.libraries.torch.patterns.table import InductorPatterns

        return InductorPatterns(rules)

    def load(self) -> Backend:
        backend = self.load_for_cpu()
        from neuri.libraries.torch.cuda import TorchGpuBackend

        return TorchGpuBackend(self.gpus) if self.gpus else backend

    def load_for_cpu(self) -> Backend:
        os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
        gpu.prepare_server(self.gpus)
        from neuri.libraries.torch.backend import TorchBackend

        return TorchBackend()
