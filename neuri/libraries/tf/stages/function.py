"""`tf.graph`: `tf.function`, without and with Grappler's rewrites."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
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
from neuri.stages.stage import Job, Parts, Switch
from neuri.stages.target import Target, Tuning

_OPTIMISERS = {
    f"Grappler's {name}": name
    for name in (
        "remapping",
        "arithmetic_optimization",
        "constant_folding",
        "shape_optimization",
        "dependency_optimization",
        "loop_optimization",
    )
}


class _Traced(Compilation):
    runner, errors = "the graph executor", errors.GRAPH
    clamps = False

    def compile(self, function: Function, specs: Sequence[Any], job: Job) -> Function:
        return trace(function, specs, job)  # type: ignore[no-any-return]

    def script(self, function: str, variant: str) -> Lines:
        return tf_function(function, variant)


class Grappler(_Traced):
    @contextmanager
    def without(self, part: str | None) -> Iterator[Parts]:
        import tensorflow as tf

        names = [_OPTIMISERS[part]] if part else []
        before = tf.config.optimizer.get_experimental_options()
        tf.config.optimizer.set_experimental_options(dict.fromkeys(names, False))
        try:
            yield [list(_OPTIMISERS)]
        finally:
            tf.config.optimizer.set_experimental_options({x: before.get(x) for x in names})

    def switches(self, mending: Collection[str]) -> list[Switch]:
        statement = 'tf.config.optimizer.set_experimental_options({{"{}": False}})'
        return [Switch(each, statement.format(_OPTIMISERS[each])) for each in sorted(mending)]


class WithoutGrappler(_Traced):
    def run(self, executor: TensorFlowExecutor, job: Job) -> Run:
        import tensorflow as tf

        before = tf.config.optimizer.get_experimental_options().get("disable_meta_optimizer")
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
        try:
            return super().run(executor, job)
        finally:
            tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": bool(before)})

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
