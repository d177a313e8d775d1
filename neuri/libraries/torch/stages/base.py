"""What a stage of PyTorch derives from."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from neuri.errors import UserError
from neuri.graph import Graph
from neuri.graph.program import Program
from neuri.libraries.common.executor import Setup
from neuri.libraries.common.syntax import block
from neuri.libraries.torch.adapter import kinds
from neuri.libraries.torch.data.errors import COMPILERS
from neuri.libraries.torch.stages.reproducer import reproducer
from neuri.stages.observation import Run
from neuri.stages.stage import Claim, Job, LoadedCase, Script, Stage

if TYPE_CHECKING:  # Stages take these names from here, since their modules import torch.
    from neuri.libraries.torch.executor.executor import TorchExecutor as TorchExecutor
    from neuri.libraries.torch.executor.features import Features as Features
else:
    Features = TorchExecutor = Any

# It touches the matmul, attention and convolution patterns, which Inductor traces on first use.
_SAMPLE = """neuri-graph 1 torch
input x: float32[2, 2, 4, 4] = normal()
weight w: float32[2, 2, 1, 1] grad = normal()
a = torch.nn.functional.conv2d(x, w)
b = torch.matmul(a, x)
c = torch.softmax(b, -1)
"""


class TorchStage(Stage):
    """As it is, the plain eager run. Override `run` and `script` together."""

    errors = COMPILERS
    takes_scripts = False  # It can stand in for each `torch.compile` of a plain script.
    takes_transforms = False  # It can run a model under `vmap`, `grad` and the like.
    # The variants in which the warm-up runs a small model. Such a run must start no thread.
    warm_variants: tuple[str, ...] = ()

    def __init__(self, name: str) -> None:
        self.name = name

    def suits(self, features: Features, variant: str) -> bool:
        """Whether the variant can run this case, and makes a difference to it."""
        return True

    def run(self, executor: TorchExecutor, job: Job) -> Run:
        return executor.eager(job.case)

    def script(self, program: Program, variant: str) -> Script:
        """Statements that set `actual`. They may use `Model`, `example_inputs` and `run(model)`."""
        return Script(["actual = run(Model())"])

    def warm_up(self, executor: TorchExecutor) -> Sequence[Run]:
        sample = executor.load(Graph.parse(_SAMPLE))
        runs = [executor.audit(sample), executor.precise(sample)]
        return [*runs, *self.run_batch(executor, [Job(sample, v) for v in self.warm_variants])]

    def suitable(self, case: LoadedCase, variants: Sequence[str]) -> list[str]:
        from neuri.libraries.torch.executor.features import Features

        if case.script:
            if not self.takes_scripts:
                raise UserError(
                    f"{case.script.path} has no example_inputs(), so it is taken for a script, "
                    "and only a target of torch.compile can judge one"
                )
            return list(variants[:1])  # The script's own options decide the rest.
        features = Features(case)
        if features.modes & kinds.TRANSFORMS and not self.takes_transforms:
            return []
        return [each for each in variants if features.is_comparable and self.suits(features, each)]

    def reproducer(self, program: Program, claim: Claim, device: str | None) -> str:
        return reproducer(program, claim, device, self.script(program, claim.variant))


class Conversion(TorchStage):
    """A stage that makes another callable from the model and its first inputs, as an export does.

    Its results are compared with eager mode's. So are the inputs, and the weights and gradients of
    the original model, which the callable should therefore share.
    """

    @abstractmethod
    def convert(self, model: Any, inputs: tuple[Any, ...], variant: str) -> Callable[..., Any]:
        """Raises NotImplementedError, or an error that `errors` knows, to declare a limit."""

    @abstractmethod
    def conversion(self, program: Program, variant: str) -> Script:
        """Statements that do the same to `Model()` and `example_inputs()`, and set `converted`."""

    def suits(self, features: Features, variant: str) -> bool:
        return features.one_trace

    def run(self, executor: TorchExecutor, job: Job) -> Run:
        import torch

        def prepare(model: Any) -> Callable[..., Any]:
            inputs = job.case.inputs()
            with job.watching(), torch.set_grad_enabled(job.case.backward):
                return self.convert(model, inputs, job.variant)

        return executor.observe(job.case, Setup(prepare, errors=self.errors))

    def script(self, program: Program, variant: str) -> Script:
        script = self.conversion(program, variant)
        inference = all(step.name == "forward" for step in program.plan)
        main = [block("with torch.no_grad():", script.main)] if inference else script.main
        return script._replace(main=[*main, "actual = run(converted)"])
