"""TensorFlow's ways to run a case."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import tensorflow as tf

from neuri.graph import Graph, passes
from neuri.graph.cut import Snapshot
from neuri.libraries.common.executor import Setup
from neuri.libraries.common.observing import ObservingExecutor
from neuri.libraries.common.recording import Recording
from neuri.libraries.tf.adapter import calls
from neuri.libraries.tf.audit.audit import Audit
from neuri.libraries.tf.audit.intercept import array_of, intercepting
from neuri.libraries.tf.audit.rounding import Noise, Precise
from neuri.libraries.tf.executor import loading, plain_ops
from neuri.libraries.tf.executor.loading import LoadedCase
from neuri.libraries.tf.executor.observe import observe
from neuri.libraries.tf.importer import record
from neuri.libraries.tf.relations.ways.spellings import respelt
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

    def respellings(self, graph: Graph, is_common: Callable[[str], bool]) -> list[Graph]:
        program, found = graph.program(), []
        if not program.modes and (table := plain_ops.definitions(program, is_common)):
            case = self.load(graph)
            model = respelt(case.model, **table)  # type: ignore[no-untyped-call]
            recorded = self.graph_of(replace(case, model=model), None)
            if isinstance(recorded, Graph):
                found.append(Graph(plain_ops.with_recipes_of(program, recorded.program())))
        for other in plain_ops.with_backward_pass(program):
            found += passes.parts(other, [range(len(other.nodes))])
        return found

    def precise(self, case: LoadedCase) -> Run:
        precise = Precise()
        return observe(case, Setup(context=lambda: intercepting(precise), shown=precise.twin))

    def snapshot(self, tensor: Any) -> Snapshot | None:
        kind = calls.tensor_type(tensor) if isinstance(tensor, tf.Tensor) else None
        return kind and Snapshot(kind.dtype, array_of(tensor), None)
