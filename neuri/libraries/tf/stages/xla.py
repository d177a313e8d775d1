"""`tf.xla`: XLA compiles the whole function, or the clusters that the graph executor gives it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from neuri.graph.program import Program
from neuri.libraries.tf.data import errors
from neuri.libraries.tf.stages.base import Compilation, Function, tf_function, trace
from neuri.libraries.tf.stages.function import FUNCTION, GRAPPLER
from neuri.libraries.tf.stages.reproducer import Lines
from neuri.stages.stage import Job, LoadedCase, Parts, Switch
from neuri.stages.target import Target, Tuning

_PASSES = {
    f"XLA's {name}": name
    for name in ("algsimp", "constant_folding", "simplify-while-loops", "fusion")
}


class Xla(Compilation):
    runner, errors = "XLA", errors.XLA
    compiles_late, clamps = True, False

    def suitable(self, case: LoadedCase, variants: Sequence[str]) -> list[str]:
        # XLA compiles for the actual shapes, so only the gradients' Python code sees open ones.
        variants = [each for each in variants if case.backward or each != "dynamic"]
        return super().suitable(case, variants)

    @contextmanager
    def without(self, part: str | None) -> Iterator[Parts]:
        from neuri.libraries.tf.executor import shortcuts

        with shortcuts.without_xla_pass(_PASSES[part]) if part else nullcontext():
            yield [list(_PASSES)]

    def switches(self, mending: Collection[str]) -> list[Switch]:
        variable = "XLA_FLAGS=--xla_disable_hlo_passes="
        return [Switch(each, variable + _PASSES[each]) for each in sorted(mending)]

    def doomed_nodes(self, program: Program) -> frozenset[int]:
        from neuri.libraries.tf.executor import culprits

        return culprits.without_xla_kernel(program)

    def compile(self, function: Function, specs: Sequence[Any], job: Job) -> Function:
        import tensorflow as tf

        if job.variant != "clustered":
            return trace(function, specs, job, jit=True)  # type: ignore[no-any-return]
        concrete = trace(tf.xla.experimental.jit_scope()(function), specs, job)

        def call(*inputs: Any) -> Any:
            results = concrete(*inputs)
            _require_xla_kernels(concrete)
            return results

        return call

    def script(self, function: str, variant: str) -> Lines:
        if variant == "clustered":
            return tf_function(f"tf.xla.experimental.jit_scope()({function})", variant)
        return tf_function(f"{function}, jit_compile=True", variant)


def _require_xla_kernels(concrete: Any) -> None:
    """Clustering silently leaves an op without one to the graph executor, which tests no XLA."""
    from neuri.libraries.tf.adapter.calls import absent
    from neuri.libraries.tf.executor.culprits import xla_kernels

    for name in sorted({op.type for op in concrete.graph.get_operations()} - {"Placeholder"}):
        if not xla_kernels(name):
            absent(f"XLA kernel for {name}")


TARGET = Target(
    "tf.xla",
    (FUNCTION, GRAPPLER, Xla("xla")),  # Only `clustered` goes through Grappler.
    ("default", "dynamic", "clustered"),
    time_limit=60,
    tuning=Tuning(
        weight=35,
        usual_seconds=0.06,
        batched=False,
        pack_nodes=25,  # Most of the cost is in each kernel, so larger packs save no more.
        has_limits=True,
        value_families=("halves", "zeros"),
        costly=frozenset({"clustered"}),
        thorough_share=0.25,
    ),
)
