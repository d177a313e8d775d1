"""What is known of Keras without importing it."""

import importlib.metadata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from neuri.graph import Graph
from neuri.program import Idioms, LayerSpace
from neuri.targets import gpu, onnx
from neuri.targets.base import Backend, Library
from neuri.targets.common.installed import package_files, package_folder
from neuri.targets.gpu.builds import has_cuda, require_cuda
from neuri.targets.keras import allowed, backends, emit, export, space
from neuri.targets.keras.compare.plan import COMPILERS, LOSSES, OPTIMIZERS
from neuri.targets.keras.signatures import MERGES, PREFIX

if TYPE_CHECKING:  # It imports numpy, which must not load before its threads are limited.
    from neuri.targets.testbed import Testbed

_TARGETS = ("keras.eager", "keras", "keras.compiled", export.NAME)
_IDIOMS = Idioms(
    cast=("keras.ops.cast",),
    reshape=("keras.layers.Reshape",),
    multiply=("keras.ops.multiply",),
    project=("keras.layers.Dense",),
    merge=MERGES,
    pool=tuple(f"{PREFIX}{kind}Pooling{axes}D" for kind in ("Max", "Average") for axes in "123"),
    losses=LOSSES,
    optimizers=OPTIMIZERS,
)


class KerasLibrary(Library):
    name = "keras"
    idioms = _IDIOMS
    call_seconds = 3e-3
    install_command = "pip install keras jax (or, in a checkout, pip install '.[keras]')"

    def __init__(self, watches_onnx: bool = False, gpus: gpu.Gpus | None = None) -> None:
        self.gpus = gpus
        self._watches_onnx = watches_onnx
        self.targets = tuple(each for each in _TARGETS if each not in self.missing_targets)

    @property
    def missing_targets(self) -> Mapping[str, str]:
        installed = backends.installed()
        absent = [name for name in backends.VOTERS if name not in installed]
        missing = {export.NAME: command} if (command := export.missing()) else {}
        if len(installed) < 2:
            missing["keras"] = f"pip install {absent[-1]} (it compares two or three backends)"
        if not set(installed) & set(COMPILERS.values()):
            missing["keras.compiled"] = f"pip install {absent[0]}"
        return missing

    def set_up_for(self, targets: Sequence[str], device: str) -> "KerasLibrary":
        if gpus := gpu.gpus_for(device):
            require_cuda(backends.chosen())
        return KerasLibrary(export.NAME in (targets or self.targets), gpus)

    def version(self) -> str | None:
        try:
            found = importlib.metadata.version("keras")
        except importlib.metadata.PackageNotFoundError:
            return None
        return None if found.startswith("2.") or not backends.installed() else found

    def native_files(self) -> list[Path]:
        chosen = backends.chosen()
        names = backends.installed() if chosen in backends.VOTERS else [chosen]
        own = [path for name in names for path in backends.native_files(name)]
        if self.gpus and "torch" in names and has_cuda("torch"):
            own += package_files("torch", "lib/libtorch_cuda.so")
        return own + (onnx.native_files() if self._watches_onnx else [])

    def python_folders(self) -> list[Path]:
        folder = package_folder("keras")
        return [folder / "src"] if folder else []

    def layer_space(self) -> LayerSpace:
        return space.layer_space()

    def allows(self, api: str) -> bool:
        return api in allowed.apis()

    def refusal(self, graph: Graph) -> str | None:
        return allowed.refusal(graph.program())

    def script(self, graph: Graph) -> str:
        return emit.script(graph.program(), backends.chosen())

    def testbed(self) -> "Testbed":
        from neuri.targets.keras.compare.testbed import KerasTestbed  # It builds on this package.

        return KerasTestbed(self.gpus)

    def load(self) -> Backend:
        backends.import_keras(backends.chosen(), self.gpus)
        from neuri.targets.keras.backend import KerasBackend

        if self.gpus is None:
            return KerasBackend()
        from neuri.targets.gpu import on_gpu
        from neuri.targets.keras.cuda.side import KerasSide

        side = KerasSide(self.gpus.device)
        return on_gpu.backend(KerasBackend(), KerasBackend(), side, self.gpus)
