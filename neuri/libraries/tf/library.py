"""What is known of TensorFlow without importing it."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from neuri import gpu
from neuri._core import Rules
from neuri.errors import UserError
from neuri.graph import Graph
from neuri.graph.program import Idioms
from neuri.libraries.common.control import CONTROL
from neuri.libraries.common.executor import Executor
from neuri.libraries.common.library import Backend, Library, PatternTable, Tracker
from neuri.libraries.common.overrides import Overrides, Setting
from neuri.libraries.common.regions import Region
from neuri.libraries.common.tracing import Catalogue
from neuri.libraries.tf.adapter import allowed, custom, emit, operators, overrides, vocabulary
from neuri.libraries.tf.adapter.dialect import DIALECT
from neuri.libraries.tf.adapter.startup import import_tensorflow
from neuri.libraries.tf.stages import eager, function, tflite, xla
from neuri.libraries.tf.stages.base import TensorFlowStage
from neuri.libraries.tf.trace import TensorFlowCatalogue
from neuri.process.installed import package_files, package_version
from neuri.stages.target import Target

_TARGETS = (eager.TARGET, function.TARGET, xla.TARGET, tflite.TARGET)
# The last has the TFLite interpreter and its kernels. The converter is in the first.
_NATIVE_FILES = (
    "libtensorflow_cc.so.2",
    "libtensorflow_framework.so.2",
    "lite/python/libpywrap_tflite_common.so",
)


# The target that runs each part of the source.
_REGIONS = {
    r"(^|/)(tf2)?xla/|/compiler/jit/": "tf.xla",
    r"tensorflow/(.*/)?lite/": "tf.tflite",
    r"tensorflow/.*(grappler|autograph|polymorphic_function)": "tf.graph",
    r"tensorflow/": "tf.eager",
}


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
    audited_traits = frozenset({"random", "unordered", "uninitialised", "sign"})
    everyday = Path(__file__).with_name("data") / "everyday.txt"
    idioms = _IDIOMS
    dialect = DIALECT
    has_short_scripts = True
    model_imports = ("tensorflow",)
    saved_formats = "a SavedModel folder"
    tracker = Tracker(
        "https://github.com/tensorflow/tensorflow/issues",
        "Current behavior?",
        "Standalone code to reproduce the issue",
        "Relevant log output",
    )
    other_kernels = ("spelling", "onednn")
    call_seconds = 1e-4
    install_command = "pip install tensorflow-cpu (or, in a checkout, pip install '.[tensorflow]')"
    operator = staticmethod(operators.operator)
    family = staticmethod(operators.family)
    construct = staticmethod(vocabulary.construct)
    stand_ins = staticmethod(operators.stand_ins)

    def own_targets(self) -> Sequence[Target]:
        return _TARGETS

    def on_gpu(self, target: Target) -> Target:
        return target.on_gpu(TensorFlowStage(gpu.STAGE))

    def cuda_package(self) -> str:
        return "tensorflow"

    def catalogue(self) -> Catalogue:
        return TensorFlowCatalogue()

    def is_saved_model(self, path: Path) -> bool:
        if path.is_dir() and not any(path.glob("saved_model.pb*")):
            raise UserError(f"{path} is a folder, and no SavedModel: it has no saved_model.pb")
        return path.is_dir()

    def version(self) -> str | None:
        return package_version("tensorflow-cpu", "tensorflow", "tf-nightly-cpu", "tf-nightly")

    def own_native_files(self) -> list[Path]:
        return package_files("tensorflow", *_NATIVE_FILES)

    def custom_apis(self) -> frozenset[str]:
        return frozenset(custom.operators())

    def apis(self) -> Collection[str]:
        return allowed.apis()

    def region_of(self, place: str) -> Region | None:
        found = (target for part, target in _REGIONS.items() if re.search(part, place))
        return next((Region((target,)) for target in found), None)

    def settings(self) -> list[Setting]:
        return overrides.settings()

    def with_overrides_in(self, script: str) -> str:
        return overrides.in_script(script, self.overrides)

    def overriding(self, given: Overrides) -> Library:
        overrides.xla_flags(given)  # Refuses a value that XLA would misread.
        return super().overriding(given)

    def refusal(self, graph: Graph) -> str | None:
        return allowed.refusal(graph.program())

    def script(self, graph: Graph) -> str:
        return emit.script(graph.program())

    def executor(self, cache: Path) -> Executor:
        gpu.prepare_server(self.gpus)
        backend = TensorFlowLibrary().load()
        from neuri.libraries.tf.cuda import TensorFlowDevice
        from neuri.libraries.tf.executor.executor import TensorFlowExecutor
        from neuri.libraries.tf.executor.shortcuts import override

        override(self.overrides)
        return TensorFlowExecutor(backend, TensorFlowDevice(self.gpus) if self.gpus else None)

    def pattern_table(self, rules: Rules) -> PatternTable:
        backend = self.load()
        from neuri.libraries.tf.patterns.table import LitePatterns

        return LitePatterns(backend, rules, self.native_files()[0])

    def load(self) -> Backend:
        custom.load(import_tensorflow(self.gpus))
        from neuri.libraries.tf.backend import TensorFlowBackend
        from neuri.libraries.tf.cuda import TensorFlowGpuBackend

        return TensorFlowGpuBackend(self.gpus) if self.gpus else TensorFlowBackend()
