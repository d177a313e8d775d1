"""What is known of Keras's targets without importing it."""

import functools
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from neuri.graph import Graph
from neuri.program import Node
from neuri.targets import gpu
from neuri.targets.gpu import on_gpu
from neuri.targets.keras import backends, cuda, export
from neuri.targets.keras.compare.plan import COMPILERS
from neuri.targets.keras.compare.reproducer import reproducer
from neuri.targets.keras.compare.stand_ins import stand_ins
from neuri.targets.keras.export.target import TARGET
from neuri.targets.testbed import Claim, Harness, Target, Voter
from neuri.targets.torch.compile.testbed import TorchTestbed


@functools.cache
def _version(backend: str) -> str:
    for distribution in (backend, f"{backend}-cpu"):
        with suppress(metadata.PackageNotFoundError):
            return metadata.version(distribution)
    return "unknown"


def _targets(installed: list[str]) -> Iterable[Target]:
    def voter(backend: str) -> Voter:
        return Voter(backend, backends.environment(backend), version=_version(backend))

    yield Target("keras.eager", ("eager",), (), 64, 60, eager=True, weight=10)
    # The time limits leave room for starting a process for each backend.
    yield Target(
        "keras",
        stages=("backends",),
        variants=("default",),
        batch_size=8,
        time_limit=360,
        weight=60,
        usual_seconds=0.3,
        has_limits=True,
        most_nodes=5,
        batched=False,
        panels={"default": tuple(map(voter, installed))},
    )
    panels = {
        name: (voter(backend)._replace(trusted=True), voter(backend)._replace(name=name))
        for name, backend in COMPILERS.items()
        if backend in installed
    }
    yield Target(
        "keras.compiled",
        stages=("compiled",),
        variants=tuple(panels),
        batch_size=4,
        time_limit=960,
        weight=15,
        usual_seconds=1,
        most_nodes=5,
        batched=False,
        panels=panels,
    )
    if not export.missing():
        yield TARGET


class KerasTestbed:
    audited_traits = frozenset({"random"})

    def __init__(self, gpus: gpu.Gpus | None = None) -> None:
        self._gpus = gpus
        targets = _targets(backends.installed())
        targets = map(cuda.target, targets) if gpus else targets
        self.targets: Mapping[str, Target] = {target.name: target for target in targets}

    def load(self, cache: Path) -> Harness:
        cache.mkdir(parents=True, exist_ok=True)
        os.environ.update(self.environment(cache))
        voter_device = os.environ.get(gpu.VOTER_DEVICE)
        gpus = None if voter_device == "cpu" else self._gpus
        backends.import_keras(backends.chosen(), gpus)
        from neuri.targets.keras.compare.harness import KerasHarness

        if gpus is None:
            return KerasHarness()
        from neuri.targets.keras.cuda.side import KerasSide

        wrap = on_gpu.voter if voter_device else on_gpu.on_cpu
        return wrap(KerasHarness(), KerasSide(gpus.device), gpus)

    def environment(self, cache: Path) -> dict[str, str]:
        return TorchTestbed().environment(cache)  # For `torch.compile`.

    def operator(self, api: str) -> str:
        """A backend has one function for the 1D, 2D and 3D forms of a layer."""
        return re.sub(r"[123]D", "", api.rpartition(".")[2])

    def family(self, api: str) -> str | None:
        return None

    def stand_ins(self, node: Node) -> Iterable[Node]:
        return stand_ins(node)

    def reproducer(self, graph: Graph, claim: Claim) -> str:
        write = functools.partial(reproducer, graph.program())
        return cuda.reproducer(write, claim) if self._gpus else write(claim)
