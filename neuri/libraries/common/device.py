"""The GPU that a library's executor and backend are given, with `--device cuda`."""

import multiprocessing
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from typing import Any

from neuri.errors import UserError
from neuri.gpu import Gpus
from neuri.gpu.errors import CUDA
from neuri.graph import Graph
from neuri.graph.outcome import Outcome, Result
from neuri.graph.program import Source, TensorType
from neuri.stages.observation import Failure, Observation, Run
from neuri.stages.stage import LoadedCase

# The CPU's refusals of a tensor's values. A GPU kernel can only assert these, which ends a worker.
_BAD_VALUES = re.compile(
    r"indices|out of (range|bounds)|between \d|probabilit|must be (non-negative|smaller)|"
    r"invalid (index|multinomial)",
    re.IGNORECASE,
)
_until_exit = ExitStack()  # Of a worker.


class Device:
    """A library derives from it, and overrides the methods as far as `moved`."""

    # A small graph that every target can compile into a kernel of its own. A warm-up runs it.
    sample = ""

    def __init__(self, gpus: Gpus) -> None:
        self.gpus = gpus

    def set_up(self) -> None:
        """Called once in each worker, before any operator."""

    def home(self) -> AbstractContextManager[object]:
        """Held for a worker's life. It keeps operators on the CPU outside `placing`."""
        return nullcontext()

    def placing(self) -> AbstractContextManager[object]:
        """Operators run on the GPU meanwhile."""
        return nullcontext()

    def deterministic(self) -> AbstractContextManager[object]:
        """Kernels that are known to vary are replaced meanwhile, or refuse to run."""
        return nullcontext()

    def moved(self, case: LoadedCase) -> LoadedCase:
        """The case with its weights and inputs on the GPU."""
        return case

    def start(self) -> None:
        """Makes this worker's context on the GPU, unless it has one."""
        self.gpus.start(self._settle_in)

    def _settle_in(self) -> None:
        self.set_up()
        _until_exit.enter_context(self.home())

    def placed(self, run: Callable[[], Run]) -> Run:
        with self.placing():
            return self.finished(run())

    def finished(self, run: Run) -> Run:
        """Waits for the run's kernels, and reads its error, if any, by CUDA's table."""
        self.gpus.wait()
        return run if isinstance(run, Observation) else CUDA.classified(run)

    def steady(self, run: Callable[[], Run]) -> Run:
        """Runs twice on the GPU, and if the results differ, again with deterministic kernels.

        So only a kernel that the library does not know to vary can look wrong, and that has a race.
        """
        first = self.placed(run)
        if isinstance(first, Failure) or _identical(first, self.placed(run)):
            return first
        with self.deterministic():
            return self.placed(run)


class OnBothDevices:
    """Mixed into a library's backend, it runs each graph on the CPU and then on the GPU."""

    def __init__(self, device: Device, second: Any) -> None:
        """The `second` backend runs on the GPU, so that the two cache no tensor in common."""
        super().__init__()
        self._device = device
        self._second = second

    def tensor(self, source: Source) -> Any:
        if self._device.gpus.in_worker:
            self._device.start()
        return super().tensor(source)  # type: ignore[misc]

    def run(self, graph: Graph) -> Result:
        """The CPU goes first. It is far quicker on a small graph, and can refuse any argument."""
        self._device.start()
        on_cpu: Result = super().run(graph)  # type: ignore[misc]
        refused = on_cpu.outcome is not Outcome.VALID
        if on_cpu.outcome is Outcome.FAULT or (refused and _BAD_VALUES.search(on_cpu.message)):
            return on_cpu
        with self._device.placing():
            result: Result = self._second.run(graph)
        if not self._device.gpus.wait(may_assert=refused):
            return on_cpu
        return replace(result, outcome=CUDA.outcome(result.message) or result.outcome)

    def observed_types(self) -> list[list[TensorType | None]]:
        return self._second.observed_types()  # type: ignore[no-any-return]


def in_child(function: Callable[[], None]) -> None:
    """Calls the function in a fork, which may start the driver. Its UserError is raised here."""
    ours, theirs = multiprocessing.Pipe(duplex=False)

    def call() -> None:
        try:
            function()
        except UserError as error:
            theirs.send(str(error))

    child = multiprocessing.get_context("fork").Process(target=call)
    child.start()
    child.join()
    with ours, theirs:
        if ours.poll():
            raise UserError(ours.recv())
    if child.exitcode:
        raise RuntimeError(f"the warm-up on the GPU ended with status {child.exitcode}")


def _identical(first: Observation, second: Run) -> bool:
    return isinstance(second, Observation) and _bytes(first) == _bytes(second)


def _bytes(observation: Observation) -> dict[object, bytes]:
    return {place: value.data.tobytes() for place, value in observation.values.items()}
