"""What is known of TensorFlow's targets without importing it."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from neuri.graph import Graph
from neuri.program import Node
from neuri.targets.testbed import PRECISION, Claim, Harness, Target
from neuri.targets.tf.compile import operators, reproducer
from neuri.targets.tf.library import TensorFlowLibrary

# Each graph is compiled alone, so batches are small: a failed CHECK loses the rest of its batch.
_TARGETS = (
    Target("tf.eager", ("eager",), (PRECISION,), 32, 30, eager=True, weight=25),
    Target(
        "tf.graph",
        stages=("function", "grappler"),
        variants=("default", "dynamic"),
        batch_size=8,
        time_limit=30,
        weight=15,
        usual_seconds=0.03,
    ),
    Target(
        "tf.xla",
        stages=("function", "xla"),
        variants=("default", "dynamic", "clustered"),
        batch_size=4,
        time_limit=60,
        weight=35,
        usual_seconds=0.06,
        has_limits=True,
    ),
    Target(
        "tf.tflite",
        stages=("function", "tflite", "xnnpack"),
        variants=("default", "builtin", "dynamic"),
        batch_size=4,
        time_limit=30,
        weight=25,
        usual_seconds=0.05,
        has_limits=True,
    ),
)


class TensorFlowTestbed:
    targets: Mapping[str, Target] = {target.name: target for target in _TARGETS}
    audited_traits = frozenset({"random", "unordered"})

    def load(self, cache: Path) -> Harness:
        backend = TensorFlowLibrary().load()
        from neuri.targets.tf.compile.harness import TensorFlowHarness

        return TensorFlowHarness(backend)

    def environment(self, cache: Path) -> dict[str, str]:
        return {}

    def operator(self, api: str) -> str:
        return operators.operator(api)

    def family(self, api: str) -> str | None:
        return operators.family(api)

    def stand_ins(self, node: Node) -> Iterable[Node]:
        return operators.stand_ins(node)

    def reproducer(self, graph: Graph, claim: Claim) -> str:
        return reproducer.reproducer(graph.program(), claim)
