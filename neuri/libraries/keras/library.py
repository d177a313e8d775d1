"""What is known of Keras without importing it."""

import functools
import importlib.metadata
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from neuri import gpu
from neuri.gpu.builds import has_cuda, require_cuda
from neuri.graph import Graph
from neuri.graph.program import Idioms, LayerSpace, Node, Program
from neuri.libraries.common import on_gpu
from neuri.libraries.common.library import Backend, Library
from neuri.libraries.common.tracing import Catalogue
from neuri.libraries.keras.adapter import allowed, backends, emit, space
from neuri.libraries.keras.adapter.plan import COMPILERS, LOSSES, OPTIMIZERS
from neuri.libraries.keras.adapter.signatures import MERGES, PREFIX
from neuri.libraries.keras.adapter.stand_ins import stand_ins
from neuri.libraries.keras.stages import cuda, export
from neuri.libraries.keras.stages.reproducer import reproducer
from neuri.libraries.keras.stages.targets import targets
from neuri.libraries.keras.trace import KerasCatalogue
from neuri.libraries.tf.adapter.operators import shared_cause
from neuri.libraries.torch import TorchLibrary
from neuri.process.installed import package_files, package_folder
from neuri.runtimes import onnx
from neuri.stages.target import Claim, Executor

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
    model_imports = ("keras", "tensorflow.keras")
    saved_formats = "a .keras or .h5 file"
    call_seconds = 3e-3
    audited_traits = frozenset({"random"})
    install_command = "pip install keras jax (or, in a checkout, pip install '.[keras]')"

    def __init__(self, watches_onnx: bool = False, gpus: gpu.Gpus | None = None) -> None:
        self.gpus = gpus
        self._watches_onnx = watches_onnx
        missing = self.missing_targets
        self.targets = {
            name: each for name, each in targets(bool(gpus)).items() if name not in missing
        }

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

    def catalogue(self) -> Catalogue:
        return KerasCatalogue()

    def is_saved_model(self, path: Path) -> bool:
        return path.suffix in backends.SAVED_SUFFIXES and not path.is_dir()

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
        return emit.KerasEmitter(backends.chosen()).script(graph.program())

    def executor(self, cache: Path) -> Executor:
        cache.mkdir(parents=True, exist_ok=True)
        os.environ.update(self.environment(cache))
        voter_device = os.environ.get(gpu.VOTER_DEVICE)
        gpus = None if voter_device == "cpu" else self.gpus
        backends.import_keras(backends.chosen(), gpus)
        from neuri.libraries.keras.executor.executor import KerasExecutor

        if gpus is None:
            return KerasExecutor()
        from neuri.libraries.keras.cuda import KerasSide

        wrap = on_gpu.voter if voter_device else on_gpu.on_cpu
        return wrap(KerasExecutor(), KerasSide(gpus.device), gpus)

    def environment(self, cache: Path) -> dict[str, str]:
        return TorchLibrary().environment(cache)  # For `torch.compile`.

    def operator(self, api: str) -> str:
        """A backend has one function for the 1D, 2D and 3D forms of a layer."""
        return re.sub(r"[123]D", "", api.rpartition(".")[2])

    def shared_cause(self, program: Program, kind: str, message: str) -> str | None:
        """TensorFlow's hold here too, since XLA compiles for two of the backends."""
        return shared_cause(program, kind, message)

    def stand_ins(self, node: Node) -> Iterable[Node]:
        return stand_ins(node)

    def reproducer(self, graph: Graph, claim: Claim) -> str:
        write = functools.partial(reproducer, graph.program())
        return cuda.reproducer(write, claim) if self.gpus else write(claim)

    def load(self) -> Backend:
        backends.import_keras(backends.chosen(), self.gpus)
        from neuri.libraries.keras.backend import KerasBackend

        if self.gpus is None:
            return KerasBackend()
        from neuri.libraries.keras.cuda import KerasSide

        side = KerasSide(self.gpus.device)
        return on_gpu.backend(KerasBackend(), KerasBackend(), side, self.gpus)
