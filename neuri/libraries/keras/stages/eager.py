"""`keras.eager`: the plain run on one backend, which can only die or fail an assertion."""

from collections.abc import Sequence

from neuri.graph.program import Program
from neuri.libraries.common.executor import Executor
from neuri.libraries.common.reproducer import heading
from neuri.libraries.keras.adapter import backends
from neuri.libraries.keras.adapter.emit import KerasEmitter
from neuri.libraries.keras.data.errors import BACKENDS
from neuri.stages.observation import Run
from neuri.stages.stage import Claim, Job, Stage
from neuri.stages.target import Target, Tuning


class Eager(Stage):
    errors = BACKENDS

    def __init__(self, name: str) -> None:
        self.name = name

    def packages(self) -> Sequence[str]:
        return () if self.panels else (backends.chosen(),)  # Voters have their own versions.

    def run(self, executor: Executor, job: Job) -> Run:
        return executor.eager(job.case)

    def reproducer(self, program: Program, claim: Claim, device: str | None) -> str:
        return heading(claim) + KerasEmitter(backends.chosen()).script(program)


TARGET = Target(
    "keras.eager", (Eager("eager"),), (), 60, Tuning(weight=10, usual_seconds=0.01, batch_size=64)
)
