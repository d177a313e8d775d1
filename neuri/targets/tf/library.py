"""What is known of TensorFlow without importing it."""

import importlib
import importlib.metadata
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from neuri._core import Rules
from neuri.graph import Graph
from neuri.program import Idioms
from neuri.targets import gpu
from neuri.targets.base import Backend, Library, PatternTable
from neuri.targets.common.control import CONTROL
from neuri.targets.common.installed import package_files
from neuri.targets.gpu.builds import require_cuda
from neuri.targets.tf import allowed, custom, emit
from neuri.targets.tf.startup import import_tensorflow

if TYPE_CHECKING:  # It imports numpy, which must not load before its threads are limited.
    from neuri.targets.testbed import Testbed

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
    targets: tuple[str, ...] = ("tf.eager", "tf.graph", "tf.xla", "tf.tflite")
    idioms = _IDIOMS
    call_seconds = 1e-4
    install_command = "pip install tensorflow-cpu (or, in a checkout, pip install '.[tensorflow]')"

    def __init__(self, gpus: gpu.Gpus | None = None) -> None:
        self.gpus = gpus

    def set_up_for(self, targets: Sequence[str], device: str) -> "TensorFlowLibrary":
        if gpus := gpu.gpus_for(device):
            require_cuda("tensorflow")
        return TensorFlowLibrary(gpus)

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

    def testbed(self) -> "Testbed":
        module = importlib.import_module("neuri.targets.tf.compile.testbed")  # It builds on this.
        return cast("Testbed", module.TensorFlowTestbed(self.gpus))

    def pattern_table(self, rules: Rules) -> PatternTable:
        backend = self.load()
        from neuri.targets.tf.patterns.table import LitePatterns

        return LitePatterns(backend, rules, self.native_files()[0])

    def load(self) -> Backend:
        custom.load(import_tensorflow(self.gpus))
        from neuri.targets.tf.backend import TensorFlowBackend

        if self.gpus is None:
            return TensorFlowBackend()
        from neuri.targets.gpu import on_gpu
        from neuri.targets.tf.cuda import TensorFlowSide

        side = TensorFlowSide(self.gpus.device)
        return on_gpu.backend(TensorFlowBackend(), TensorFlowBackend(), side, self.gpus)
