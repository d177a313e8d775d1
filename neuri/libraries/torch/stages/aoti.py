"""`torch.aoti`: the exported program, built into a package by AOTInductor, then loaded and run.

A package is for inference. It has its own copy of the weights, and promises nothing about which
outputs share storage. So its outputs and its writes to inputs are compared, and no more.
"""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any
from unittest import mock

from neuri.errors import UnusableTarget
from neuri.graph import Graph
from neuri.graph.program import Program
from neuri.libraries.torch.stages import compile
from neuri.libraries.torch.stages.base import Conversion
from neuri.libraries.torch.stages.export import EXPORT
from neuri.stages.observation import Failure, Observation, Role, Run
from neuri.stages.stage import Job, Script
from neuri.stages.target import Target, Tuning

if TYPE_CHECKING:
    from neuri.libraries.torch.executor.executor import TorchExecutor
    from neuri.libraries.torch.executor.features import Features

_TRIVIAL = "neuri-graph 1 torch\ninput x: float32[64]\ny = torch.sin(x)"


class Aoti(Conversion):
    uses_gpu = False

    def suits(self, features: "Features", variant: str) -> bool:
        return not features.case.backward and features.is_plain and EXPORT.suits(features, variant)

    def warm_up(self, executor: "TorchExecutor") -> Sequence[Run]:
        """It builds no package, since the other targets would have to wait for that."""
        executor.compiler.prove_toolchain()
        return EXPORT.warm_up(executor)

    def run(self, executor: "TorchExecutor", job: Job) -> Run:
        run = self._built_and_run(executor, job)
        if isinstance(run, Failure) and run.building:
            self._prove_toolchain(executor)
        eager = executor.eager(job.case)
        if isinstance(run, Observation) and isinstance(eager, Observation):
            run.values |= {at: each for at, each in eager.values.items() if at.role is Role.STATE}
            run.aliases, run.views = eager.aliases, eager.views
        return run

    def _built_and_run(self, executor: "TorchExecutor", job: Job) -> Run:
        with executor.compiler.fresh_state():
            return super().run(executor, job)

    def _prove_toolchain(self, executor: "TorchExecutor") -> None:
        """A package needs more of the machine than a kernel does, such as linking with libtorch."""
        run = self._built_and_run(executor, Job(executor.load(Graph.parse(_TRIVIAL)), "default"))
        if isinstance(run, Failure):
            raise UnusableTarget(
                f"AOTInductor cannot build even a trivial package on this machine: {run.message}"
            )

    def convert(self, model: Any, inputs: tuple[Any, ...], variant: str) -> Callable[..., Any]:
        import torch._inductor

        package = torch._inductor.aoti_compile_and_package(EXPORT.export(model, inputs, variant))
        # The loader unpacks it into the temporary folder, where a crash would leave it for ever.
        with mock.patch.dict(os.environ, TMPDIR=os.path.dirname(package)):
            return torch._inductor.aoti_load_package(package)  # type: ignore[no-any-return]

    def conversion(self, program: Program, variant: str) -> Script:
        building = "package = torch._inductor.aoti_compile_and_package(program)"
        loading = "converted = torch._inductor.aoti_load_package(package)"
        return Script([*EXPORT.export_lines(variant), building, loading])


TARGET = Target(
    "torch.aoti",
    # A fault that `torch.compile` has too is blamed on its stage, and so is one finding, not two.
    (EXPORT, compile.AOT_EAGER, compile.DECOMPOSITIONS, compile.INDUCTOR, Aoti("aoti")),
    ("default", "dynamic"),
    # One graph gets a quarter of this. The first builds the headers too, and takes about 30 s.
    time_limit=480,
    # Nearly all of a build is the C++ compiler's work on a wrapper, whatever the graph's size.
    tuning=Tuning(weight=4, usual_seconds=8, batch_size=2, batched=False),
)
