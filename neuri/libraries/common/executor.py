"""Loads cases and runs them, eagerly or through a target's stages, on the CPU or on a GPU."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from neuri import gpu
from neuri.errors import UserError
from neuri.graph import Graph
from neuri.graph.cut import Snapshot
from neuri.graph.packing import Pack
from neuri.graph.program import Program
from neuri.libraries.common import recipes
from neuri.libraries.common.device import Device, in_child
from neuri.stages.errors import ErrorTable
from neuri.stages.observation import Failure, Observation, Role, Run, Value
from neuri.stages.relation import Relation, Way
from neuri.stages.stage import Job, LoadedCase, Pipeline, Stage
from neuri.stages.target import Target

if TYPE_CHECKING:  # NumPy must not load before a library has limited its threads.
    from neuri.libraries.common.laws import Guide

# Given a case's position in its batch, a context to hold around each compile of that case.
Around: TypeAlias = Callable[[int], AbstractContextManager[object]]


@dataclass(frozen=True)
class Setup:
    """How a run departs from the plain eager one."""

    prepare: Callable[..., Callable[..., Any]] | None = None  # From the model, what is called.
    context: Callable[[], AbstractContextManager[object]] = nullcontext  # Held around each call.
    annotate: Callable[[Value, Any], Value] = lambda value, tensor: value  # An audit adds taint.
    # For PyTorch: what the run's exceptions mean, and a change to each input and weight.
    errors: ErrorTable | None = None
    convert: Callable[[Any], Any] | None = None
    # What to note in a result's place.
    shown: Callable[[Any], Any] = lambda tensor: tensor


class Executor(Protocol):
    """Only fork servers and their workers hold one. A library gives the methods without a body.

    Every run starts from a fresh model, fresh inputs and the same random state. What the library
    raises comes back as a `Failure`. Errors of our own are raised.
    """

    device: Device | None = None
    # If set, `noisy` makes only so many runs and repeats them. That may let rounding pass for a
    # fault, so it is for cases that are judged again before they are reported.
    noisy_runs: int | None = None

    def case_of_graph(self, graph: Graph) -> LoadedCase: ...

    def case_of_file(self, path: Path, backward: bool) -> LoadedCase:
        """Runs a Python model file. Raises UserError if it is not one."""

    def call_of_script(self, path: Path, backward: bool, call: int) -> LoadedCase:
        """One call that a script makes of a compiled model. A model file has only its own."""
        return self.case_of_file(path, backward)

    def graph_of(self, case: LoadedCase, arrays_folder: Path | None) -> Graph | str:
        """The case of a model file or of code as a graph of nodes, or why none can express it.

        Without a folder, all values are literals.
        """

    def seeded(self, program: Program, numbers: Sequence[int]) -> dict[int, list[complex]]:
        """For any of these `normal()` sources, the values that a short script would draw."""
        return {}

    def draws(self, run: Observation) -> bool:
        """Whether the plain eager run may have drawn random numbers."""
        return True

    def code_of(self, path: Path, backward: bool, arrays_folder: Path) -> Graph | str:
        """A model file as a graph with code, or what stands in the way."""
        return "a model of this library"

    def respellings(self, graph: Graph, is_common: Callable[[str], bool]) -> list[Graph]:
        """Graphs that reach the same code with commoner operators, the best first."""
        return []

    def with_keywords(self, graph: Graph) -> Graph:
        """With names for the arguments that a reader could not tell apart. It may not run."""
        return graph

    def as_in_script(self, graph: Graph) -> LoadedCase:
        """A case whose models come from one module, and start from different random states."""
        return self.load(graph)

    def snapshot(self, tensor: Any) -> Snapshot | None:
        """None for a value that no source of a graph can stand in for."""
        return None

    def eager(self, case: LoadedCase) -> Run:
        """The reference run."""

    def audit(self, case: LoadedCase) -> Run:
        """The reference run, with the taint of each value and the notes that an audit sets."""

    def replay(self, case: LoadedCase, guide: "Guide") -> Run:
        """An audited run that makes the guide's choices. It is asked for only if there are laws."""
        raise TypeError("this library's audit states no laws")

    def precise(self, case: LoadedCase) -> Run:
        """The reference run in the highest precision, with the same strides."""

    def noisy(self, case: LoadedCase) -> Iterator[Run]:
        """Reference runs without end, each with other rounding-sized noise on inexact results."""

    def intermediates(self, graph: Graph) -> list[Snapshot | None]:
        """Each tensor as it was when made; None for one that no source can stand in for.

        The list ends early if a node is refused.
        """

    def traced(self, graph: Graph, voter: str, quick: bool) -> LoadedCase:
        """A case that runs as this voter of a stage, and whose observations have `steps`."""
        raise TypeError("this library has no voters")

    def in_way(self, case: LoadedCase, relation: Relation, way: Way) -> LoadedCase:
        """A case of which every run, even an audit, goes that way. It may be `case` itself."""
        raise TypeError("this library has no relations")

    def calls_differ(self, case: LoadedCase) -> bool:
        """Whether each call gets evidence of its own, from `some_calls`."""
        return False

    def some_calls(self, case: LoadedCase, start: int, stop: int) -> LoadedCase | None:
        """A case that makes only these calls, or None if they need those before them."""
        return None

    def owners(self, case: LoadedCase, pack: Pack) -> dict[Role, list[int]]:
        """For each role in a run of the pack's `case`, the member that each place belongs to.

        As it is, it suits a library that shows results, and the gradients that the graph asks for.
        """
        sources = zip(pack.program.sources, pack.source_owners, strict=True)
        gradients = [owner for source, owner in sources if recipes.wants_grad(source)]
        return {Role.OUTPUT: pack.result_owners, Role.GRADIENT: gradients}

    def load(self, graph: Graph) -> LoadedCase:
        self.start_device()
        return self.case_of_graph(graph)

    def read_model(self, path: Path, backward: bool) -> LoadedCase:
        self.start_device()
        return self.case_of_file(path, backward)

    def start_device(self) -> None:
        """A worker must set up its GPU before it makes a tensor, even one on the CPU."""
        if self.device and self.device.gpus.in_worker:
            self.device.start()

    def warm_up(self, target: Target) -> None:
        """Prepares the fork server. Raises UserError if the target cannot run on this machine."""
        if self.device is None:
            _require_success(target, target.stages[-1].warm_up(self))
        elif self.device.sample and not target.eager:
            # Even a run on the CPU may start the driver, after which a process cannot fork.
            in_child(partial(self._prove_on_gpu, target, Graph.parse(self.device.sample)))

    def _prove_on_gpu(self, target: Target, sample: Graph) -> None:
        job = self.load(sample), target.pipeline(target.variants[0])
        _require_success(target, self.run([job], lambda _: nullcontext(), quick=False))

    def run(
        self, cases: Sequence[tuple[LoadedCase, Pipeline]], around: Around, quick: bool
    ) -> list[Run]:
        """Runs each case through its pipeline. `quick` allows cheaper settings than a user has."""
        jobs = [
            (stage, Job(case, variant, quick, partial(around, number)))
            for number, (case, (stage, variant)) in enumerate(cases)
        ]
        return self.run_jobs(jobs)

    def run_jobs(self, jobs: Sequence[tuple[Stage, Job]]) -> list[Run]:
        if self.device:
            return [self._run_on_gpu(self.device, stage, job) for stage, job in jobs]
        runs: list[Run] = []
        for stage, batch in itertools.groupby(jobs, key=lambda pair: pair[0]):
            runs += stage.run_batch(self, [job for _, job in batch])
        return runs

    def _run_on_gpu(self, device: Device, stage: Stage, job: Job) -> Run:
        device.start()
        if not stage.uses_gpu:
            return stage.run(self, job)
        moved = device.moved(job.case)
        eager = device.steady(lambda: self.eager(moved))
        if isinstance(eager, Failure):
            # The GPU has fewer dtypes, and wants some tensors on the CPU.
            return replace(eager, unsupported=not eager.internal)
        if stage.name == gpu.STAGE:
            return eager
        # Quick settings save only on building C++ for the CPU.
        return device.placed(lambda: stage.run(self, job._replace(case=moved, quick=False)))


def _require_success(target: Target, runs: Sequence[Run]) -> None:
    for run in runs:
        if isinstance(run, Failure):
            raise UserError(f"{target.name} cannot run even a simple model: {run.message}")
