"""One op has several kernels, which must agree.

TensorFlow picks them when it starts, so the stage runs the second way in a process with other
variables.
"""

import os
from collections.abc import Sequence

from neuri.graph.program import Program
from neuri.libraries.tf.adapter.startup import ONEDNN, THREADS
from neuri.libraries.tf.relations.base import WAYS, XLA, Features, TensorFlowRelation
from neuri.stages.relation import Way


class OneDnn(TensorFlowRelation):
    name = "onednn"

    def suits(self, features: Features) -> bool:
        return features.is_function and features.has_onednn_kernel and os.getenv(ONEDNN) != "1"

    def ways(self, program: Program | None) -> Sequence[Way]:
        return Way("Eigen's kernels"), Way("oneDNN's kernels"), XLA


class Threads(TensorFlowRelation):
    """Only large tensors are shared out among threads."""

    name = "threads"
    helpers = (f"{WAYS}.batching",)

    def suits(self, features: Features) -> bool:
        return features.is_function and features.takes_more_rows

    def ways(self, program: Program | None) -> Sequence[Way]:
        return Way("one thread", "enlarged({})"), Way("three threads", "enlarged({})")


RELATIONS = (OneDnn(), Threads())
ENVIRONMENTS = {OneDnn.name: {ONEDNN: "1"}, Threads.name: {THREADS: "3"}}
