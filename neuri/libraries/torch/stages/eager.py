"""`torch.eager`: other ways to run a model in eager mode, which must give the same results."""

from neuri.graph.program import Program
from neuri.libraries.common.executor import Setup
from neuri.libraries.torch.stages.base import Features, TorchExecutor, TorchStage
from neuri.libraries.torch.stages.reproducer import in_float64
from neuri.stages.observation import Run
from neuri.stages.stage import PRECISION, Job, Script
from neuri.stages.target import Target, Tuning

# The results of these operators depend on how many bits a value has.
_SEES_PRECISION = (
    r"(?i)nan_to_num|nextafter|frexp|pinv|matrix_rank|lstsq|rms_?norm|cond$|lowrank|quantize|"
    r"element_size|ldexp|hash"
)
_SCALAR = """\
if os.environ.get("ATEN_CPU_CAPABILITY") == "default":
    torch.save(run(Model()), sys.argv[1])
    sys.exit()
with tempfile.NamedTemporaryFile() as file:
    scalar_kernels = {**os.environ, "ATEN_CPU_CAPABILITY": "default"}
    subprocess.run([sys.executable, __file__, file.name], env=scalar_kernels, check=True)
    actual = torch.load(file.name)"""


class Eager(TorchStage):
    uses_gpu = False
    environments = {"scalar": {"ATEN_CPU_CAPABILITY": "default"}}  # noqa: RUF012

    def suits(self, features: Features, variant: str) -> bool:
        if variant == "contiguous":
            return features.strided and not (features.sees_strides or features.writes)
        if variant == "out-of-place":
            # Autograd does not see a write by `out=`, but does see the `copy_` that replaces it.
            # And some of torch's wrappers drop their `out=` before a function mode sees the call.
            unseen = "out=" in features.names and (
                features.case.backward or "out=" not in features.surveyed
            )
            return features.writes and not (features.sees_strides or unseen)
        if variant == PRECISION:
            # In float64, `x.double()` returns x itself, so a write to the result would reach x.
            return not (features.calls(_SEES_PRECISION) or features.writes)
        return True

    def run(self, executor: TorchExecutor, job: Job) -> Run:
        from neuri.libraries.torch.executor import rewrites

        if job.variant == "contiguous":
            return executor.observe(job.case, Setup(convert=rewrites.contiguous))
        if job.variant == "out-of-place":
            return executor.observe(job.case, Setup(context=rewrites.OutOfPlace))
        return executor.precise(job.case) if job.variant == PRECISION else executor.eager(job.case)

    def script(self, program: Program, variant: str) -> Script:
        if variant == "scalar":
            modules = ("os", "subprocess", "sys", "tempfile")
            return Script([_SCALAR], [f"import {name}" for name in modules])
        if variant == "contiguous":
            return Script(["actual = run(Model()._apply(contiguous), contiguous)"])
        if variant == "out-of-place":
            return Script(["with OutOfPlace():", "    actual = run(Model())"])
        if variant == PRECISION:
            return Script(in_float64(program, "actual"))
        return super().script(program, variant)


TARGET = Target(
    "torch.eager",
    (Eager("eager"),),
    ("scalar", "contiguous", "out-of-place", PRECISION),
    time_limit=60,
    tuning=Tuning(weight=25, usual_seconds=0.01, batch_size=64),
)
