"""TensorFlow's ways to run a subject."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from neuri.errors import FormatError
from neuri.graph import Graph
from neuri.targets.base import Backend
from neuri.targets.common.arrays import Inexpressible
from neuri.targets.observation import Observation, Run
from neuri.targets.testbed import Around, Mode, Snapshot, Target
from neuri.targets.tf import calls
from neuri.targets.tf.compile import compilers, subject
from neuri.targets.tf.compile.audit import Audit
from neuri.targets.tf.compile.intercept import intercepting
from neuri.targets.tf.compile.observe import Setup, array_of, observe
from neuri.targets.tf.compile.rounding import Noise, Precise
from neuri.targets.tf.compile.subject import Subject
from neuri.targets.tf.importer import record


class TensorFlowHarness:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def warm_up(self, target: Target) -> None:
        """Any compile would start threads, and what compiles need has been imported."""

    def notices(self, target: Target) -> list[str]:
        return []

    def subject(self, graph: Graph) -> Subject:
        return subject.of_program(graph.program())

    def read_model(self, path: Path, backward: bool) -> Subject:
        return subject.of_file(path, backward)

    def graph_of(self, model: Subject, arrays_folder: Path) -> Graph | str:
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

    def variants(self, target: Target, model: Subject) -> list[str]:
        if model.quantises and "tflite" in target.stages:
            return []  # The converter takes that for leave to approximate the ops around it.
        has_extents = any(each.shape.rank for each in model.steps[0].inputs or ())
        # XLA compiles for the actual shapes, so only the gradients' Python code sees a difference.
        dynamic = has_extents and (model.backward or target.stages[-1] != "xla")
        dynamic &= model.flat or not model.of_graph  # The modes read extents.
        return [each for each in target.variants if dynamic or each != "dynamic"]

    def eager(self, model: Subject) -> Run:
        return observe(model, Setup())

    def run(self, jobs: Sequence[tuple[Subject, Mode]], around: Around, quick: bool) -> list[Run]:
        runs = []
        for number, (model, mode) in enumerate(jobs):
            prepare = partial(compilers.compiled, mode=mode, subject=model, quick=quick)
            with compilers.settings(mode, quick), around(number):
                runs.append(observe(model, Setup(prepare)))
        return runs

    def audit(self, model: Subject) -> Run:
        audit = Audit()
        run = observe(model, Setup(context=lambda: intercepting(audit), undefined=audit.undefined))
        if isinstance(run, Observation):
            run.hazards, run.met_not_finite = audit.hazards, audit.met_not_finite
        return run

    def precise(self, model: Subject) -> Run:
        precise = Precise()
        return observe(model, Setup(context=lambda: intercepting(precise), shown=precise.twin))

    def noisy(self, model: Subject) -> Iterator[Run]:
        for run in itertools.count():
            yield observe(model, Setup(context=partial(intercepting, Noise(run))))

    def intermediates(self, graph: Graph) -> list[Snapshot | None]:
        program = graph.program()
        values: list[Any] = []
        try:
            values += map(self._backend.tensor, program.sources)
            for node in program.nodes:
                values += calls.as_declared(node, self._backend.call(node, values))
        except Exception as error:
            self._backend.classify(error)  # Raises it again if it is ours.
        return list(map(_snapshot, values))


def _snapshot(tensor: Any) -> Snapshot | None:
    kind = None if tensor is None else calls.tensor_type(tensor)
    return kind and Snapshot(kind.dtype, array_of(tensor), None)
