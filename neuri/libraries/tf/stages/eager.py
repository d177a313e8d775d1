"""`tf.eager`: other ways to run a model in eager mode, which must give the same results."""

from collections.abc import Sequence

from neuri.graph.program import Program
from neuri.libraries.tf.relations import RELATIONS
from neuri.libraries.tf.relations.back_ends import ENVIRONMENTS
from neuri.libraries.tf.stages.base import TensorFlowExecutor, TensorFlowStage
from neuri.libraries.tf.stages.reproducer import Lines, relation_reproducer
from neuri.stages.observation import Observation, Run
from neuri.stages.relation import features_of
from neuri.stages.stage import PRECISION, Claim, Job, LoadedCase
from neuri.stages.target import Target, Tuning


class Eager(TensorFlowStage):
    uses_gpu = False
    environments = ENVIRONMENTS
    relations = RELATIONS

    def suitable(self, case: LoadedCase, variants: Sequence[str]) -> list[str]:
        from neuri.libraries.tf.executor.features import Features

        if case.code:  # Relations rewrite nodes, or call a model that has no state.
            return []
        features = features_of(case, Features)
        return [v for v in variants if v not in RELATIONS or RELATIONS[v].suits(features)]

    def run(self, executor: TensorFlowExecutor, job: Job) -> Run:
        if relation := RELATIONS.get(job.variant):
            tested = relation.ways(job.case.program)[1]
            run = executor.eager(executor.in_way(job.case, relation, tested))
            if isinstance(run, Observation):
                run.clamps = True  # Another formula may make something else of an infinity.
            return run
        return executor.precise(job.case) if job.variant == PRECISION else executor.eager(job.case)

    def script(self, function: str, variant: str) -> Lines:
        if variant == PRECISION:
            return Lines(f"in_high_precision({function}, inputs)")
        return super().script(function, variant)

    def reproducer(self, program: Program, claim: Claim, device: str | None) -> str:
        if relation := RELATIONS.get(claim.variant):
            return relation_reproducer(program, claim, relation, ENVIRONMENTS.get(claim.variant))
        return super().reproducer(program, claim, device)


TARGET = Target(
    "tf.eager",
    (Eager("eager"),),
    (PRECISION, *RELATIONS),
    time_limit=30,
    tuning=Tuning(weight=25, usual_seconds=0.01, batch_size=32, batched=False),
    everyday=frozenset({PRECISION, "reverse-mode", "spelling", "size", "onednn", "threads"}),
)
