"""`tf.eager`: the model against itself in a higher precision."""

from neuri.libraries.tf.stages.base import TensorFlowExecutor, TensorFlowStage
from neuri.libraries.tf.stages.reproducer import Lines
from neuri.stages.observation import Run
from neuri.stages.stage import PRECISION, Job
from neuri.stages.target import Target, Tuning


class Eager(TensorFlowStage):
    uses_gpu = False

    def run(self, executor: TensorFlowExecutor, job: Job) -> Run:
        return executor.precise(job.case) if job.variant == PRECISION else executor.eager(job.case)

    def script(self, function: str, variant: str) -> Lines:
        if variant == PRECISION:
            return Lines(f"in_high_precision({function}, inputs)")
        return super().script(function, variant)


TARGET = Target(
    "tf.eager",
    (Eager("eager"),),
    (PRECISION,),
    time_limit=30,
    tuning=Tuning(weight=25, usual_seconds=0.01, batch_size=32, batched=False),
)
