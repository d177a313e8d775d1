"""TensorFlow's ways to run a case."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from neuri.errors import FormatError
from neuri.graph import Graph
from neuri.graph.cut import Snapshot
from neuri.libraries.common.arrays import Inexpressible
from neuri.libraries.common.execution import as_declared
from neuri.libraries.common.library import Backend
from neuri.libraries.tf.adapter import calls
from neuri.libraries.tf.audit.audit import Audit
from neuri.libraries.tf.audit.intercept import intercepting
from neuri.libraries.tf.audit.rounding import Noise, Precise
from neuri.libraries.tf.executor import loading
from neuri.libraries.tf.executor.loading import LoadedCase
from neuri.libraries.tf.executor.observe import Setup, array_of, observe
from neuri.libraries.tf.importer import record
from neuri.libraries.tf.stages import compilers
from neuri.stages.observation import Run
from neuri.stages.target import Around, Pipeline, Target


class TensorFlowExecutor:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def warm_up(self, target: Target) -> None:
        """Any compile would start threads, and what compiles need has been imported."""

    def notices(self, target: Target) -> list[str]:
        return []

    def load(self, graph: Graph) -> LoadedCase:
        return loading.of_program(graph.program())

    def read_model(self, path: Path, backward: bool) -> LoadedCase:
        return loading.of_file(path, backward)

    def graph_of(self, model: LoadedCase, arrays_folder: Path) -> Graph | str:
        model.reset()
        try:
            recording = record(
                model.model, model.steps[0].inputs or (), arrays_folder, model.backward
            )
            return Graph(recording.program)
        except (Inexpressible, FormatError) as error:
            return str(error)
        except Exception as error:
            return f"it raises {self._backend.classify(error).message}"

    def variants(self, target: Target, model: LoadedCase) -> list[str]:
        if model.quantises and "tflite" in target.stages:
            return []  # The converter takes that for leave to approximate the ops around it.
        has_extents = any(each.shape.rank for each in model.steps[0].inputs or ())
        # XLA compiles for the actual shapes, so only the gradients' Python code sees a difference.
        dynamic = has_extents and (model.backward or target.stages[-1] != "xla")
        dynamic &= model.flat or not model.of_graph  # The modes read extents.
        return [each for each in target.variants if dynamic or each != "dynamic"]

    def eager(self, model: LoadedCase) -> Run:
        return observe(model, Setup())

    def run(
        self, jobs: Sequence[tuple[LoadedCase, Pipeline]], around: Around, quick: bool
    ) -> list[Run]:
        runs = []
        for number, (model, pipeline) in enumerate(jobs):
            prepare = partial(compilers.compiled, pipeline=pipeline, case=model, quick=quick)
            with compilers.settings(pipeline, quick), around(number):
                runs.append(observe(model, Setup(prepare)))
        return runs

    def audit(self, model: LoadedCase) -> Run:
        audit = Audit()
        run = observe(model, Setup(context=lambda: intercepting(audit), undefined=audit.undefined))
        return audit.marked(run)

    def precise(self, model: LoadedCase) -> Run:
        precise = Precise()
        return observe(model, Setup(context=lambda: intercepting(precise), shown=precise.twin))

    def noisy(self, model: LoadedCase) -> Iterator[Run]:
        for run in itertools.count():
            yield observe(model, Setup(context=partial(intercepting, Noise(run))))

    def intermediates(self, graph: Graph) -> list[Snapshot | None]:
        program = graph.program()
        values: list[Any] = []
        try:
            values += map(self._backend.tensor, program.sources)
            for node in program.nodes:
                values += as_declared(node, self._backend.call(node, values))
        except Exception as error:
            self._backend.classify(error)  # Raises it again if it is ours.
        return list(map(_snapshot, values))


def _snapshot(tensor: Any) -> Snapshot | None:
    kind = None if tensor is None else calls.tensor_type(tensor)
    return kind and Snapshot(kind.dtype, array_of(tensor), None)
