"""What a stage of TensorFlow derives from.

None has a warm-up, since any compile starts threads.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from neuri.graph.program import Program
from neuri.libraries.common.executor import Setup
from neuri.libraries.tf.data import errors
from neuri.libraries.tf.executor.parts import Part, blaming
from neuri.libraries.tf.short.script import ShortScript, is_supported
from neuri.libraries.tf.stages.reproducer import Lines, reproducer
from neuri.stages.observation import Failure, Observation, Run
from neuri.stages.stage import PRECISION, Claim, Job, LoadedCase, Stage

if TYPE_CHECKING:  # Stages take the name from here, since its module imports TensorFlow.
    from neuri.libraries.tf.executor.executor import TensorFlowExecutor as TensorFlowExecutor
else:
    TensorFlowExecutor = Any

Function: TypeAlias = Callable[..., Sequence[Any]]  # From tensors to a list of tensors.

_TRACING = Part("tracing", errors.TRACING, compiles=True)
_CONVERTING = Part("AutoGraph", errors.AUTOGRAPH, compiles=True)


class TensorFlowStage(Stage):
    """As it is, the plain eager run. Override `run` and `script` together."""

    errors = errors.EAGER

    def __init__(self, name: str) -> None:
        self.name = name

    def run(self, executor: TensorFlowExecutor, job: Job) -> Run:
        return executor.eager(job.case)

    def script(self, function: str, variant: str) -> Lines:
        """`function` names the model, or the model with its backward pass."""
        return Lines(f"{function}(*inputs)")

    def short_run(self, script: ShortScript) -> tuple[Sequence[str], str] | None:
        """Plainer statements than `script` has, and an expression for the result that is wrong."""
        return None

    def reproducer(self, program: Program, claim: Claim, device: str | None) -> str:
        # A script for float64 must widen the model's constants too.
        is_short = claim.short and not device and claim.variant != PRECISION
        if is_short and is_supported(program, claim):
            script = ShortScript(program, claim)
            return script.of_stage(self.script("model", claim.variant), self.short_run)
        if device:  # Without a pipeline, the plain run on the GPU is what fails.
            uses_gpu = self.uses_gpu or claim.pipeline is None
            device = "GPU" if device == "cuda" and uses_gpu else "CPU"
        return reproducer(program, claim, device, partial(self.script, variant=claim.variant))


class Compilation(TensorFlowStage):
    """A stage that compiles the model once for each signature of its inputs."""

    runner: str  # What runs the compiled model. It is the origin of the errors in `errors`.
    compiles_late = False  # The runner compiles too, so its errors come before any values.
    clamps = True  # See `Observation.clamps`. An unknown runtime may do so.

    @abstractmethod
    def compile(self, function: Function, specs: Sequence[Any], job: Job) -> Function:
        """`specs` are tensors, or `tf.TensorSpec`s in the variant `dynamic`."""

    def open_specs(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """For the variant `dynamic`."""
        from neuri.libraries.tf.executor import helpers

        return helpers.any_extents(inputs)

    def doomed_nodes(self, program: Program) -> frozenset[int]:
        """Those that will most likely be refused. Their graphs leave a pack before it is traced."""
        return frozenset()

    def suitable(self, case: LoadedCase, variants: Sequence[str]) -> list[str]:
        if case.code:  # It may read extents, and `jit_scope` does not reach into its functions.
            return [each for each in variants if each == "default"]
        has_extents = any(each.shape.rank for each in case.calls[0].inputs)
        reads_extents = case.of_nodes and not case.flat  # A graph's modes do.
        dynamic = has_extents and not reads_extents
        return [each for each in variants if dynamic or each != "dynamic"]

    def run(self, executor: TensorFlowExecutor, job: Job) -> Run:
        from neuri.libraries.tf.executor import shortcuts

        if job.is_pack and (doomed := self.doomed_nodes(job.case.program)):
            return Failure("a member must run alone", unsupported=True, nodes_to_blame=doomed)
        shortcuts.set_xla_flags(job.quick)
        with job.watching():
            run = executor.observe(job.case, Setup(partial(self._compiled, job)))
        if isinstance(run, Observation):
            run.clamps = self.clamps
            run.fell_back = bool(job.case.code and not job.case.code.is_converted)
        return run

    def _compiled(self, job: Job, function: Function) -> Function:
        by_shapes: dict[Any, Function] = {}

        def call(*inputs: Any) -> Sequence[Any]:
            specs = self.open_specs(inputs) if job.variant == "dynamic" else inputs
            shapes = tuple(map(_signature, specs))
            if shapes not in by_shapes:
                by_shapes[shapes] = self.compile(function, specs, job)
            with blaming(self.part):
                return by_shapes[shapes](*inputs)

        return call

    @property
    def part(self) -> Part:
        return Part(self.runner, self.errors, self.compiles_late)


def _signature(argument: Any) -> object:
    """Each value of a Python number is traced anew."""
    return (argument.dtype, *argument.shape) if hasattr(argument, "shape") else repr(argument)


def trace(function: Function, specs: Sequence[Any], job: Job, jit: bool = False) -> Any:
    """The concrete function. With `jit`, XLA compiles all of it."""
    import tensorflow as tf

    from neuri.libraries.tf.executor import autograph, shortcuts

    case = job.case
    with blaming(_CONVERTING if case.code else _TRACING):
        if job.quick and case.flat:
            return shortcuts.FlatFunction(function, specs, jit)
        # AutoGraph rewrites only Python's own loops and branches, and nodes have none.
        traced = tf.function(function, autograph=not case.of_nodes, jit_compile=jit or None)
        with autograph.leaving_no_files(), case.code.tracing() if case.code else nullcontext():
            return traced.get_concrete_function(*specs)


def tf_function(arguments: str, variant: str) -> Lines:
    """A script's call of `tf.function`, which does what `trace` does."""
    signature = ", input_signature=any_extents(inputs)" if variant == "dynamic" else ""
    return Lines("compiled(*inputs)", f"compiled = tf.function({arguments}{signature})")
