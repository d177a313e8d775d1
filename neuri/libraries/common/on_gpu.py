"""Wrappers that make a library's backend and executor use a GPU."""

import multiprocessing
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from typing import Any, Protocol, cast

from neuri.errors import UserError
from neuri.gpu import STAGE, VOTER_SUFFIX, Gpus
from neuri.gpu.errors import CUDA
from neuri.graph import Graph
from neuri.graph.outcome import Outcome, Result
from neuri.graph.program import TensorType
from neuri.libraries.common.library import Backend
from neuri.stages.observation import Failure, Observation, Run
from neuri.stages.target import Around, Executor, LoadedCase, Pipeline, Target, VotingExecutor

# Refusals of a tensor's values. A kernel can only assert those, which costs a new worker.
_BAD_VALUES = re.compile(
    r"indices|out of (range|bounds)|between \d|probabilit|must be (non-negative|smaller)|"
    r"invalid (index|multinomial)",
    re.IGNORECASE,
)
_for_life = ExitStack()  # Of a worker.


class Side(Protocol):
    """A library's own ways to use a GPU."""

    def set_up(self) -> None:
        """Called once in each worker, before any operator."""

    def on_cpu(self) -> AbstractContextManager[object]:
        """Operators run on the CPU meanwhile, though the library sees a GPU."""

    def placing(self) -> AbstractContextManager[object]:
        """Operators run on the GPU meanwhile."""


class JudgedSide(Side, Protocol):
    sample: str  # A small graph that every target can compile into a kernel of its own.

    def deterministic(self) -> AbstractContextManager[object]:
        """Kernels that are known to vary are replaced meanwhile, or refuse to run."""

    def moved(self, case: LoadedCase) -> LoadedCase:
        """The case with its weights and inputs on the GPU."""


class _Wrapper:
    """Leaves all else to the wrapped object, on the CPU."""

    def __init__(self, wrapped: Any, side: Side, gpus: Gpus) -> None:
        self._wrapped = wrapped
        self._side = side
        self._gpus = gpus

    def __getattr__(self, name: str) -> Any:
        if self._gpus.in_worker:
            self._start()
        return getattr(self._wrapped, name)

    def _start(self) -> None:
        self._gpus.start(self._set_up)

    def _set_up(self) -> None:
        self._side.set_up()
        _for_life.enter_context(self._home())

    def _home(self) -> AbstractContextManager[object]:
        return self._side.on_cpu()

    def _settled(self, run: Run) -> Run:
        self._gpus.wait()
        return run if isinstance(run, Observation) else CUDA.classified(run)

    def warm_up(self, target: Target) -> None:
        """Nothing, since even a run on the CPU may start the driver."""


class _Voter(_Wrapper):
    """Runs everything on the GPU."""

    def _home(self) -> AbstractContextManager[object]:
        return self._side.placing()

    def traced(self, graph: Graph, voter: str, quick: bool) -> LoadedCase:
        self._start()
        return self._wrapped.traced(graph, voter.removesuffix(VOTER_SUFFIX), quick)

    def eager(self, case: LoadedCase) -> Run:
        return self._settled(self._wrapped.eager(case))


class _Backend(_Wrapper):
    def __init__(self, host: Backend, device: Backend, side: Side, gpus: Gpus) -> None:
        super().__init__(host, side, gpus)
        self._device = device

    def run(self, graph: Graph) -> Result:
        """The CPU goes first. It is far quicker on a small graph, and can refuse any argument."""
        self._start()
        host: Result = self._wrapped.run(graph)
        refused = host.outcome is not Outcome.VALID
        if host.outcome is Outcome.FAULT or (refused and _BAD_VALUES.search(host.message)):
            return host
        with self._side.placing():
            result = self._device.run(graph)
        if not self._gpus.wait(may_assert=refused):
            return host
        return replace(result, outcome=CUDA.outcome(result.message) or result.outcome)

    def observed_types(self) -> list[list[TensorType | None]]:
        return self._device.observed_types()


class _Executor(_Wrapper):
    _side: JudgedSide

    def __init__(
        self, host: Executor, side: JudgedSide, gpus: Gpus, cpu_stages: Sequence[str]
    ) -> None:
        super().__init__(host, side, gpus)
        self._cpu_stages = cpu_stages

    def warm_up(self, target: Target) -> None:
        """Proves that the target can compile for the GPU, in a child that may start the driver."""
        if not target.eager:
            _in_child(lambda: self._prove(target))

    def _prove(self, target: Target) -> None:
        self._start()
        sample = self._wrapped.load(Graph.parse(self._side.sample))
        pipeline = Pipeline(target.stages[-1], target.variants[0])
        [run] = self.run([(sample, pipeline)], lambda _: nullcontext(), False)
        if isinstance(run, Failure):
            raise UserError(f"{target.name} cannot run even a simple model: {run.message}")

    def run(
        self, jobs: Sequence[tuple[LoadedCase, Pipeline]], around: Around, quick: bool
    ) -> list[Run]:
        self._start()
        return [
            self._run(case, pipeline, _as(number, around), quick)
            for number, (case, pipeline) in enumerate(jobs)
        ]

    def _run(self, case: LoadedCase, pipeline: Pipeline, around: Around, quick: bool) -> Run:
        executor: Executor = self._wrapped
        if pipeline.stage in self._cpu_stages:
            return executor.run([(case, pipeline)], around, quick)[0]
        if pipeline.stage == "eager":
            return executor.eager(case)
        moved = self._side.moved(case)
        eager = self._steady(lambda: executor.eager(moved))
        if isinstance(eager, Failure):
            # The GPU has fewer dtypes, and wants some tensors on the CPU.
            return replace(eager, unsupported=not eager.internal)
        if pipeline.stage == STAGE:
            return eager
        # The savings of a batch are in building C++ for the CPU.
        return self._placed(lambda: executor.run([(moved, pipeline)], around, False)[0])

    def _steady(self, run: Callable[[], Run]) -> Run:
        """Allows for kernels that the library knows to vary. Any other that does has a race."""
        first = self._placed(run)
        if isinstance(first, Failure) or _identical(first, self._placed(run)):
            return first
        with self._side.deterministic():
            return self._placed(run)

    def _placed(self, run: Callable[[], Run]) -> Run:
        with self._side.placing():
            return self._settled(run())


def _in_child(function: Callable[[], None]) -> None:
    """Calls the function in a fork of this process, and raises its UserError here."""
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


def _as(number: int, around: Around) -> Around:
    return lambda _: around(number)


def _identical(first: Observation, second: Run) -> bool:
    return isinstance(second, Observation) and _bytes(first) == _bytes(second)


def _bytes(observation: Observation) -> dict[object, bytes]:
    return {place: value.data.tobytes() for place, value in observation.values.items()}


def backend(host: Backend, device: Backend, side: Side, gpus: Gpus) -> Backend:
    """`device` uses the GPU while the side is placing, and shares no tensor with `host`."""
    return cast(Backend, _Backend(host, device, side, gpus))


def executor(
    host: Executor, side: JudgedSide, gpus: Gpus, cpu_stages: Sequence[str] = ()
) -> Executor:
    """`cpu_stages` are those of runtimes that do not use the GPU."""
    return cast(Executor, _Executor(host, side, gpus, cpu_stages))


def on_cpu(host: Executor, side: Side, gpus: Gpus) -> Executor:
    """An executor that stays on the CPU, in a process whose backend does not."""
    return cast(Executor, _Wrapper(host, side, gpus))


def voter(host: VotingExecutor, side: Side, gpus: Gpus) -> Executor:
    return cast(Executor, _Voter(host, side, gpus))


def target(plain: Target) -> Target:
    """The eager target compares the GPU with the CPU. The others do that first, to place blame."""
    if plain.eager:
        stages = (*plain.stages, STAGE)
        return replace(plain, stages=stages, variants=("default",), environments={})
    tuning = replace(plain.tuning, reduction_batch=1, prefilter="")
    return replace(plain, stages=(STAGE, *plain.stages), tuning=tuning)
