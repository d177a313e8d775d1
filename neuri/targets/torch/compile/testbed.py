"""What is known of PyTorch's targets without importing it."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from neuri.graph import Graph
from neuri.program import Node
from neuri.targets import onnx
from neuri.targets.gpu import on_gpu
from neuri.targets.testbed import PRECISION, Claim, Harness, Target
from neuri.targets.torch import added
from neuri.targets.torch.compile import onnx_reproducer, operators, plan, reproducer
from neuri.targets.torch.compile.stand_ins import stand_ins
from neuri.targets.torch.library import TorchLibrary

# A batch takes a few seconds. Its time limit leaves room for building Inductor's headers, and for
# the rare graph whose symbolic shapes take a minute to simplify.
_TARGETS = (
    Target(
        "torch.eager",
        stages=("eager",),
        variants=("scalar", "contiguous", "out-of-place", PRECISION),
        batch_size=64,
        time_limit=60,
        eager=True,
        environments={"scalar": {"ATEN_CPU_CAPABILITY": "default"}},
        weight=25,
    ),
    Target(
        "torch.aot_eager",
        ("dynamo", "aot_eager"),
        ("default", "dynamic"),
        16,
        120,
        weight=12,
        usual_seconds=0.1,
    ),
    Target(
        "torch.inductor",
        stages=("dynamo", "aot_eager", "decompositions", "inductor"),
        variants=("default", "dynamic", *plan.SETTINGS),
        batch_size=32,
        time_limit=240,
        reduction_batch=6,
        costly=frozenset({"dynamic"}),
        favoured=frozenset({"freezing", "split-cat", "max-autotune"}),
        rationed={"max-autotune": 600},
        screen=plan.DECOMPOSING,
        weight=48,
        usual_seconds=0.4,
    ),
    Target(
        "torch.script",
        ("torchscript",),
        ("script", "trace", "optimized"),
        64,
        60,
        weight=7,
        usual_seconds=0.02,
    ),
    Target(
        "torch.export",
        ("export",),
        ("default", "decomposed", "dynamic"),
        16,
        120,
        weight=8,
        usual_seconds=0.15,
    ),
    Target(
        "torch.onnx",
        ("export", *onnx.STAGES),
        ("default", "dynamic", *plan.OPSETS),
        16,
        120,
        costly=frozenset({"dynamic"}),
        weight=8,
        usual_seconds=0.25,
        most_nodes=5,
        has_limits=True,
    ),
)


def _added(name: str) -> Target:
    variants = ("default", "dynamic")
    stages = ("dynamo", name)
    return Target(
        f"torch.{name}", stages, variants, 16, 240, weight=20, usual_seconds=0.2, has_limits=True
    )


def _on_gpu(target: Target) -> Target:
    if target.stages[-1] in onnx.STAGES:
        return target
    # Scripted code makes its constants on the CPU, whatever the default device.
    variants = tuple(each for each in target.variants if each not in ("script", "parallel"))
    return on_gpu.target(replace(target, variants=variants))


class TorchTestbed:
    audited_traits = frozenset({"random", "unordered"})

    def __init__(self, library: TorchLibrary | None = None) -> None:
        self._library = library = library or TorchLibrary()
        self.targets: Mapping[str, Target] = {
            target.name: _on_gpu(target) if library.gpus else target
            for target in (*_TARGETS, *map(_added, added.names()))
            if target.name in library.targets
        }

    def load(self, cache: Path) -> Harness:
        # Read on import. With the default of 1,000, one compile evicts what the last one learnt.
        os.environ.setdefault("SYMPY_CACHE_SIZE", "50000")
        backend = self._library.load_for_cpu()
        from neuri.targets.torch.compile.harness import TorchHarness

        harness = TorchHarness(backend, cache)
        if self._library.gpus is None:
            return harness
        from neuri.targets.torch.cuda import TorchSide

        gpus = self._library.gpus
        return on_gpu.harness(harness, TorchSide(gpus.device), gpus, onnx.STAGES)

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

    def stand_ins(self, node: Node) -> Iterable[Node]:
        return stand_ins(node)

    def reproducer(self, graph: Graph, claim: Claim) -> str:
        if claim.mode and claim.mode.stage in onnx.STAGES:
            return onnx_reproducer.reproducer(graph.program(), claim)
        gpus = self._library.gpus
        return reproducer.reproducer(graph.program(), claim, gpus.device if gpus else None)
