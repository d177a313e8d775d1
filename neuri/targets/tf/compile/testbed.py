"""What is known of TensorFlow's targets without importing it."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from neuri.graph import Graph
from neuri.program import Node
from neuri.targets import gpu
from neuri.targets.gpu import on_gpu
from neuri.targets.testbed import PRECISION, Claim, Harness, Target
from neuri.targets.tf.compile import operators, reproducer
from neuri.targets.tf.library import TensorFlowLibrary

# A compile's cost is in its kernels, so each graph is compiled alone and owns its sites.
_TARGETS = (
    Target("tf.eager", ("eager",), (PRECISION,), 32, 30, eager=True, batched=False, weight=25),
    Target(
        "tf.graph",
        stages=("function", "grappler"),
        variants=("default", "dynamic"),
        batch_size=16,
        batched=False,
        time_limit=30,
        weight=15,
        usual_seconds=0.03,
    ),
    Target(
        "tf.xla",
        stages=("function", "grappler", "xla"),  # Only `clustered` goes through the second.
        variants=("default", "dynamic", "clustered"),
        batch_size=16,
        batched=False,
        time_limit=60,
        weight=35,
        usual_seconds=0.06,
        costly=frozenset({"clustered"}),
        thorough_share=0.25,
        has_limits=True,
    ),
    Target(
        "tf.tflite",
        stages=("function", "tflite", "xnnpack"),
        variants=("default", "builtin", "dynamic"),
        batch_size=16,
        batched=False,
        time_limit=30,
        weight=25,
        usual_seconds=0.05,
        has_limits=True,
    ),
)
_LITE = ("tflite", "xnnpack")  # These stages run on the CPU, whatever the device.


class TensorFlowTestbed:
    audited_traits = frozenset({"random", "unordered"})

    def __init__(self, gpus: gpu.Gpus | None = None) -> None:
        self._gpus = gpus
        self.targets: Mapping[str, Target] = {
            each.name: on_gpu.target(each) if gpus and each.stages[-1] not in _LITE else each
            for each in _TARGETS
        }

    def load(self, cache: Path) -> Harness:
        gpu.prepare_server(self._gpus)
        backend = TensorFlowLibrary().load()
        from neuri.targets.tf.compile.harness import TensorFlowHarness

        if self._gpus is None:
            return TensorFlowHarness(backend)
        from neuri.targets.tf.cuda import TensorFlowSide

        side = TensorFlowSide(self._gpus.device)
        return on_gpu.harness(TensorFlowHarness(backend), side, self._gpus, _LITE)

    def environment(self, cache: Path) -> dict[str, str]:
        return {}

    def operator(self, api: str) -> str:
        return operators.operator(api)

    def family(self, api: str) -> str | None:
        return operators.family(api)

    def stand_ins(self, node: Node) -> Iterable[Node]:
        return operators.stand_ins(node)

    def reproducer(self, graph: Graph, claim: Claim) -> str:
        if self._gpus is None:
            return reproducer.reproducer(graph.program(), claim)
        on_cpu = self._gpus.device != "cuda" or (claim.mode and claim.mode.stage in _LITE)
        return reproducer.reproducer(graph.program(), claim, "CPU" if on_cpu else "GPU")
