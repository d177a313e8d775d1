"""`torch.export`: the exported program, run as a module."""

from collections.abc import Callable
from typing import Any

from neuri.graph.program import Program
from neuri.libraries.torch.stages.base import Conversion, Features, TorchExecutor
from neuri.stages.observation import Observation, Run
from neuri.stages.stage import Job, Script
from neuri.stages.target import Target, Tuning

# What `free_axes` gives, in a script.
FREE_AXES = "[[torch.export.Dim.AUTO] * x.ndim for x in example_inputs()]"


def free_axes(inputs: tuple[Any, ...]) -> Any:
    """The `dynamic_shapes` that leave every extent of every input open."""
    import torch

    def axes(value: Any) -> list[Any] | None:
        return [torch.export.Dim.AUTO] * value.ndim if isinstance(value, torch.Tensor) else None

    return torch.utils._pytree.tree_map(axes, inputs)


class Export(Conversion):
    warm_variants = ("default", "decomposed", "dynamic")

    def suits(self, features: Features, variant: str) -> bool:
        if variant == "dynamic":
            return features.one_trace and features.has_free_axes
        # A decomposed program writes to its buffers last, after autograd has saved them.
        return features.one_trace and not (variant == "decomposed" and features.case.backward)

    def run(self, executor: TorchExecutor, job: Job) -> Run:
        run = super().run(executor, job)
        if job.variant == "decomposed" and isinstance(run, Observation) and run.written:
            # It is functional by design: a view of a written input is a view of the new value.
            eager = executor.eager(job.case)
            views = eager.views if isinstance(eager, Observation) else ()
            run.aliases |= {pair for pair in views if pair[1] in run.written}
        return run

    def export(self, model: Any, inputs: tuple[Any, ...], variant: str) -> Any:
        import torch

        shapes = free_axes(inputs) if variant == "dynamic" else None
        program = torch.export.export(model, inputs, dynamic_shapes=shapes)
        return program.run_decompositions() if variant == "decomposed" else program

    def export_lines(self, variant: str) -> list[str]:
        """Statements that set `program` as `export` does."""
        if variant == "dynamic":
            return [
                f"shapes = {FREE_AXES}",
                "program = torch.export.export(Model(), example_inputs(), dynamic_shapes=shapes)",
            ]
        decompose = ".run_decompositions()" if variant == "decomposed" else ""
        return [f"program = torch.export.export(Model(), example_inputs()){decompose}"]

    def convert(self, model: Any, inputs: tuple[Any, ...], variant: str) -> Callable[..., Any]:
        return self.export(model, inputs, variant).module()  # type: ignore[no-any-return]

    def conversion(self, program: Program, variant: str) -> Script:
        return Script([*self.export_lines(variant), "converted = program.module()"])


EXPORT = Export("export")
TARGET = Target(
    "torch.export", (EXPORT,), EXPORT.warm_variants, tuning=Tuning(weight=5, usual_seconds=0.15)
)
