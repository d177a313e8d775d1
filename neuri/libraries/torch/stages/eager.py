"""`torch.eager`: other ways to run a model in eager mode, which must give the same results."""

from collections.abc import Sequence

from neuri.code.words import words
from neuri.graph.program import Program
from neuri.libraries.common import sharing
from neuri.libraries.torch.relations import RELATIONS
from neuri.libraries.torch.stages.base import Features, TorchExecutor, TorchStage
from neuri.libraries.torch.stages.reproducer import in_float64, relation_reproducer
from neuri.stages.observation import Run
from neuri.stages.relation import features_of
from neuri.stages.stage import PRECISION, Claim, Job, LoadedCase, Script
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
    relations = RELATIONS

    def suitable(self, case: LoadedCase, variants: Sequence[str]) -> list[str]:
        from neuri.libraries.torch.executor.features import Features

        if case.script:
            return super().suitable(case, variants)
        features = features_of(case, Features)
        return [each for each in variants if features.is_comparable and self.suits(features, each)]

    def suits(self, features: Features, variant: str) -> bool:
        if variant == PRECISION:
            # In float64, `x.double()` returns x itself, so a write to the result would reach x.
            return features.is_ordinary and not (features.calls(_SEES_PRECISION) or features.writes)
        relation = self.relations.get(variant)
        if relation and features.case.program and sharing.is_used(features.case.program):
            return False  # A relation copies or converts each input by itself.
        return relation.suits(features) if relation else features.is_ordinary

    def run(self, executor: TorchExecutor, job: Job) -> Run:
        if relation := self.relations.get(job.variant):
            tested = relation.ways(job.case.program)[1]
            return executor.eager(executor.in_way(job.case, relation, tested))
        return executor.precise(job.case) if job.variant == PRECISION else executor.eager(job.case)

    def script(self, program: Program, variant: str) -> Script:
        if variant == "scalar":
            modules = ("os", "subprocess", "sys", "tempfile")
            return Script([_SCALAR], [f"import {name}" for name in modules])
        if variant == PRECISION:
            return Script(in_float64(program, "actual"))
        return super().script(program, variant)

    def reproducer(self, program: Program, claim: Claim, device: str | None) -> str:
        if claim.variant in self.relations and claim.variant not in self.environments:
            relation = RELATIONS[claim.variant]
            short = claim.short and relation.short_script(program, claim)
            return short or relation_reproducer(program, claim, relation)
        return super().reproducer(program, claim, device)


_EVERYDAY = words(
    """reverse-mode in-place out-of-place out alias layer foreach foreach-optimizer fused-optimizer
    scalar onednn threads attention precision contiguous channels-last decomposition size opcheck"""
)
TARGET = Target(
    "torch.eager",
    (Eager("eager"),),
    (*RELATIONS, PRECISION),
    time_limit=60,
    tuning=Tuning(weight=25, usual_seconds=0.01, batch_size=64),
    everyday=_EVERYDAY,
)
