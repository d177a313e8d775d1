"""What the executors of PyTorch and TensorFlow share. Both can intercept each operator of a run."""

import itertools
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from neuri.errors import FormatError
from neuri.graph import Graph
from neuri.graph.cut import Snapshot
from neuri.libraries.common.arrays import Inexpressible
from neuri.libraries.common.device import Device
from neuri.libraries.common.execution import as_declared
from neuri.libraries.common.executor import Executor, Setup
from neuri.libraries.common.laws import Guide
from neuri.libraries.common.library import Backend
from neuri.libraries.common.recording import Recording
from neuri.stages.observation import Run
from neuri.stages.stage import LoadedCase


class ObservingExecutor(Executor):
    # Calls a model as its plan says, and notes everything that a caller could see.
    observe: Callable[[LoadedCase, Setup], Run]
    # A context in which every operator goes through a handler, such as one of the next two.
    intercepting: Callable[[Any], AbstractContextManager[object]]
    new_audit: Callable[..., Any]  # From nothing, or from a guide.
    new_noise: Callable[[int], Any]  # From a seed.

    def __init__(self, backend: Backend, device: Device | None) -> None:
        self.backend = backend
        self.device = device

    @abstractmethod
    def record(self, case: LoadedCase, arrays_folder: Path | None) -> Recording:
        """Raises Inexpressible."""

    def graph_of(self, case: LoadedCase, arrays_folder: Path | None) -> Graph | str:
        try:
            return Graph(self.record(case, arrays_folder).program)
        except (Inexpressible, FormatError) as error:
            return str(error)
        except Exception as error:
            return f"it raises {self.backend.classify(error).message}"

    def eager(self, case: LoadedCase) -> Run:
        return self.observe(case, Setup())

    def calls_differ(self, case: LoadedCase) -> bool:
        return case.program is not None and len(case.program.plan) > 1

    def some_calls(self, case: LoadedCase, start: int, stop: int) -> LoadedCase | None:
        if start and any(call.rate is not None or call.preparation for call in case.calls[:stop]):
            return None
        return replace(case, calls=case.calls[start:stop])

    def audit(self, case: LoadedCase) -> Run:
        return self._audited(case, self.new_audit())

    def replay(self, case: LoadedCase, guide: Guide) -> Run:
        return self._audited(case, self.new_audit(guide))

    def _audited(self, case: LoadedCase, audit: Any) -> Run:
        context = partial(self.intercepting, audit)
        run = self.observe(case, Setup(context=context, annotate=audit.annotated))
        return audit.marked(run)  # type: ignore[no-any-return]

    def noisy(self, case: LoadedCase) -> Iterator[Run]:
        contexts = (partial(self.intercepting, self.new_noise(n)) for n in itertools.count())
        runs = (self.observe(case, Setup(context=each)) for each in contexts)
        return itertools.cycle(itertools.islice(runs, self.noisy_runs))

    def intermediates(self, graph: Graph) -> list[Snapshot | None]:
        self.start_device()
        program = graph.program()
        snapshots: list[Snapshot | None] = []
        try:
            values = self.backend.sources(program)
            snapshots += map(self.snapshot, values)
            for node in program.nodes:
                outputs = as_declared(node, self.backend.call(node, values))
                values += outputs
                snapshots += (None if each is None else self.snapshot(each) for each in outputs)
        except Exception as error:
            self.backend.classify(error)  # Raises it again if it is ours.
        return snapshots
