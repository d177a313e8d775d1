"""What is known of TensorFlow without importing it."""

import importlib.metadata
from collections.abc import Iterable, Sequence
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
from neuri.libraries.tf.adapter import allowed, custom, emit, operators
from neuri.libraries.tf.adapter.startup import import_tensorflow
from neuri.libraries.tf.stages import reproducer
from neuri.libraries.tf.stages.targets import LITE, targets
from neuri.libraries.tf.trace import TensorFlowCatalogue
from neuri.process.installed import package_files
from neuri.stages.target import Claim, Executor

_DISTRIBUTIONS = ("tensorflow-cpu", "tensorflow", "tf-nightly-cpu", "tf-nightly")
# The last has the TFLite interpreter and its kernels. The converter is in the first.
_NATIVE_FILES = (
    "libtensorflow_cc.so.2",
    "libtensorflow_framework.so.2",
    "lite/python/libpywrap_tflite_common.so",
)


def _ops(names: str) -> tuple[str, ...]:
    return tuple(allowed.PREFIX + name for name in names.split())


# Tensors are values here, so there is no view, no write and no `out=`.
_IDIOMS = Idioms(
    cast=_ops("Cast"),
    reshape=_ops("Reshape"),
    resize=_ops("Slice Pad"),
    copy=_ops("Identity"),
    multiply=_ops("Mul"),
    constant=_ops("Fill ZerosLike OnesLike"),
    merge=_ops("AddV2 Mul Sub Maximum Minimum ConcatV2"),
    pool=_ops("MaxPool AvgPool"),
    project=_ops("MatMul"),
    control=CONTROL,
)


class TensorFlowLibrary(Library):
    name = "tf"
    audited_traits = frozenset({"random", "unordered"})
    idioms = _IDIOMS
    model_imports = ("tensorflow",)
    saved_formats = "a SavedModel folder"
    call_seconds = 1e-4
    install_command = "pip install tensorflow-cpu (or, in a checkout, pip install '.[tensorflow]')"

    def __init__(self, gpus: gpu.Gpus | None = None) -> None:
        self.gpus = gpus
        self.targets = targets(bool(gpus))

    def set_up_for(self, targets: Sequence[str], device: str) -> "TensorFlowLibrary":
        if gpus := gpu.gpus_for(device):
            require_cuda("tensorflow")
        return TensorFlowLibrary(gpus)

    def catalogue(self) -> Catalogue:
        return TensorFlowCatalogue()

    def is_saved_model(self, path: Path) -> bool:
        if path.is_dir() and not any(path.glob("saved_model.pb*")):
            raise UserError(f"{path} is a folder, and no SavedModel: it has no saved_model.pb")
        return path.is_dir()

    def version(self) -> str | None:
        for name in _DISTRIBUTIONS:
            try:
                return importlib.metadata.version(name)
            except importlib.metadata.PackageNotFoundError:
                continue
        return None

    def native_files(self) -> list[Path]:
        return package_files("tensorflow", *_NATIVE_FILES)

    def python_folders(self) -> list[Path]:
        return []  # Its compilers are native.

    def custom_apis(self) -> frozenset[str]:
        return frozenset(custom.operators())

    def allows(self, api: str) -> bool:
        return api in allowed.apis()

    def refusal(self, graph: Graph) -> str | None:
        return allowed.refusal(graph.program())

    def script(self, graph: Graph) -> str:
        return emit.script(graph.program())

    def executor(self, cache: Path) -> Executor:
        gpu.prepare_server(self.gpus)
        backend = TensorFlowLibrary().load()
        from neuri.libraries.tf.executor.executor import TensorFlowExecutor

        if self.gpus is None:
            return TensorFlowExecutor(backend)
        from neuri.libraries.tf.cuda import TensorFlowSide

        side = TensorFlowSide(self.gpus.device)
        return on_gpu.executor(TensorFlowExecutor(backend), side, self.gpus, LITE)

    def operator(self, api: str) -> str:
        return operators.operator(api)

    def family(self, api: str) -> str | None:
        return operators.family(api)

    def shared_cause(self, program: Program, kind: str, message: str) -> str | None:
        return operators.shared_cause(program, kind, message)

    def stand_ins(self, node: Node) -> Iterable[Node]:
        return operators.stand_ins(node)

    def reproducer(self, graph: Graph, claim: Claim) -> str:
        if self.gpus is None:
            return reproducer.reproducer(graph.program(), claim)
        on_cpu = self.gpus.device != "cuda" or (claim.pipeline and claim.pipeline.stage in LITE)
        return reproducer.reproducer(graph.program(), claim, "CPU" if on_cpu else "GPU")

    def pattern_table(self, rules: Rules) -> PatternTable:
        backend = self.load()
        from neuri.libraries.tf.patterns.table import LitePatterns

        return LitePatterns(backend, rules, self.native_files()[0])

    def load(self) -> Backend:
        custom.load(import_tensorflow(self.gpus))
        from neuri.libraries.tf.backend import TensorFlowBackend

        if self.gpus is None:
            return TensorFlowBackend()
        from neuri.libraries.tf.cuda import TensorFlowSide

        side = TensorFlowSide(self.gpus.device)
        return on_gpu.backend(TensorFlowBackend(), TensorFlowBackend(), side, self.gpus)
