"""TensorFlow's ways to run a case."""

from pathlib import Path
from typing import Any

import tensorflow as tf

from neuri.graph import Graph
from neuri.graph.cut import Snapshot
from neuri.libraries.common.executor import Setup
from neuri.libraries.common.observing import ObservingExecutor
from neuri.libraries.common.recording import Recording
from neuri.libraries.tf.adapter import calls
from neuri.libraries.tf.audit.audit import Audit
from neuri.libraries.tf.audit.intercept import array_of, intercepting
from neuri.libraries.tf.audit.rounding import Noise, Precise
from neuri.libraries.tf.executor import loading
from neuri.libraries.tf.executor.loading import LoadedCase
from neuri.libraries.tf.executor.observe import observe
from neuri.libraries.tf.importer import record
from neuri.stages.observation import Run


class TensorFlowExecutor(ObservingExecutor):
    case_of_file = staticmethod(loading.of_file)
    in_way = staticmethod(loading.in_way)
    observe = staticmethod(observe)
    intercepting = staticmethod(intercepting)
    new_audit, new_noise = Audit, Noise

    def case_of_graph(self, graph: Graph) -> LoadedCase:
        return loading.of_program(graph.program())

    def record(self, case: LoadedCase, arrays_folder: Path | None) -> Recording:
        case.reset()
        return record(case.model, case.calls[0].inputs, arrays_folder, case.backward)

    def precise(self, case: LoadedCase) -> Run:
        precise = Precise()
        return observe(case, Setup(context=lambda: intercepting(precise), shown=precise.twin))

    def snapshot(self, tensor: Any) -> Snapshot | None:
        kind = calls.tensor_type(tensor) if isinstance(tensor, tf.Tensor) else None
        return kind and Snapshot(kind.dtype, array_of(tensor), None)
