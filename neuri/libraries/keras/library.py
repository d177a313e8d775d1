"""What is known of Keras without importing it."""

import functools
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from neuri import gpu
from neuri.gpu.builds import has_cuda
from neuri.graph import Graph
from neuri.graph.program import Idioms, LayerSpace
from neuri.libraries.common import plugins
from neuri.libraries.common.executor import Executor
from neuri.libraries.common.library import Backend, Library
from neuri.libraries.common.tracing import Catalogue
from neuri.libraries.keras.adapter import allowed, backends, emit, space
from neuri.libraries.keras.adapter.plan import LOSSES, OPTIMIZERS
from neuri.libraries.keras.adapter.signatures import MERGES, PREFIX
from neuri.libraries.keras.adapter.stand_ins import stand_ins
from neuri.libraries.keras.stages import cuda, eager, onnx, vote
from neuri.libraries.keras.trace import KerasCatalogue
from neuri.libraries.torch import TorchLibrary
from neuri.process.installed import package_files
from neuri.stages.stage import Claim
from neuri.stages.target import Target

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
    has_short_scripts = True
    call_seconds = 3e-3
    audited_traits = frozenset({"random"})
    install_command = "pip install keras jax (or, in a checkout, pip install '.[keras]')"
    stand_ins = staticmethod(stand_ins)
    # TensorFlow's hold here too, since XLA compiles for two of the backends.

    def own_targets(self) -> Sequence[Target]:
        return eager.TARGET, *vote.targets(on_gpu=bool(self.gpus)), onnx.TARGET

    def plugin_groups(self) -> plugins.Groups:
        return {**super().plugin_groups(), **plugins.of_runtimes(onnx.target)}

    def cuda_package(self) -> str:
        return backends.chosen()

    def catalogue(self) -> Catalogue:
        return KerasCatalogue()

    def is_saved_model(self, path: Path) -> bool:
        return path.suffix in backends.SAVED_SUFFIXES and not path.is_dir()

    def version(self) -> str | None:
        found = super().version()
        return found if found and not found.startswith("2.") and backends.installed() else None

    def own_native_files(self) -> list[Path]:
        chosen = backends.chosen()
        names = backends.installed() if chosen in backends.VOTERS else [chosen]
        own = [path for name in names for path in backends.native_files(name)]
        if self.gpus and "torch" in names and has_cuda("torch"):
            own += package_files("torch", "lib/libtorch_cuda.so")
        return own

    def own_python_folders(self) -> list[Path]:
        return package_files("keras", "src")

    def layer_space(self) -> LayerSpace:
        return space.layer_space()

    def apis(self) -> Collection[str]:
        return allowed.apis()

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
        from neuri.libraries.keras.cuda import KerasDevice
        from neuri.libraries.keras.executor.executor import KerasExecutor

        return KerasExecutor(KerasDevice(gpus, voter=bool(voter_device)) if gpus else None)

    def environment(self, cache: Path) -> dict[str, str]:
        return TorchLibrary().environment(cache)  # For `torch.compile`.

    def operator(self, api: str) -> str:
        """A backend has one function for the 1D, 2D and 3D forms of a layer."""
        return re.sub(r"[123]D", "", api.rpartition(".")[2])

    def reproducer(self, graph: Graph, claim: Claim) -> str:
        write = functools.partial(super().reproducer, graph)
        return cuda.reproducer(write, claim) if self.gpus else write(claim)

    def load(self) -> Backend:
        backends.import_keras(backends.chosen(), self.gpus)
        from neuri.libraries.keras.backend import KerasBackend
        from neuri.libraries.keras.cuda import KerasGpuBackend

        return KerasGpuBackend(self.gpus) if self.gpus else KerasBackend()
