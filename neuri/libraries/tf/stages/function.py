"""`tf.graph`: `tf.function`, without and with Grappler's rewrites."""

from collections.abc import Sequence
from typing import Any

from neuri.libraries.tf.data import errors
from neuri.libraries.tf.stages.base import (
    Compilation,
    Function,
    TensorFlowExecutor,
    tf_function,
    trace,
)
from neuri.libraries.tf.stages.reproducer import Lines
from neuri.stages.observation import Run
from neuri.stages.stage import Job
from neuri.stages.target import Target, Tuning


class Grappler(Compilation):
    runner, errors = "the graph executor", errors.GRAPH

    def compile(self, function: Function, specs: Sequence[Any], job: Job) -> Function:
        return trace(function, specs, job)  # type: ignore[no-any-return]

    def script(self, function: str, variant: str) -> Lines:
        return tf_function(function, variant)


class WithoutGrappler(Grappler):
    def run(self, executor: TensorFlowExecutor, job: Job) -> Run:
        import tensorflow as tf

        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
        try:
            return super().run(executor, job)
        finally:
            tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})

    def script(self, function: str, variant: str) -> Lines:
        off = 'tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})'
        return super().script(function, variant)._replace(settings=[off])


FUNCTION, GRAPPLER = WithoutGrappler("function"), Grappler("grappler")
TARGET = Target(
    "tf.graph",
    (FUNCTION, GRAPPLER),
    ("default", "dynamic"),
    time_limit=30,
    tuning=Tuning(weight=15, usual_seconds=0.03, batched=False),
)
