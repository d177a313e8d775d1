"""One operator has several kernels, or several paths to them, which must agree."""

from collections.abc import Sequence
from dataclasses import dataclass

from neuri.graph.program import Program
from neuri.libraries.torch.relations.base import WAYS, TorchRelation
from neuri.libraries.torch.stages.base import Features
from neuri.stages.relation import Way


class Scalar(TorchRelation):
    """PyTorch picks its kernels when it is imported, so the stage runs this in a peer."""

    name = "scalar"

    def ways(self, program: Program | None) -> Sequence[Way]:
        return Way("vector kernels"), Way("scalar kernels")


@dataclass
class Setting(TorchRelation):
    """A setting against the default. A graph may have it already, as one of its modes."""

    name: str
    mode: str
    default: str
    changed: Way
    operators: str = ""  # A regular expression for those that it changes.
    outputs_only: bool = False

    helpers = (f"{WAYS}.settings",)
    imports = ("import contextlib",)

    def suits(self, features: Features) -> bool:
        applies = features.is_ordinary and features.calls(self.operators)
        return applies or self.mode in features.modes

    def ways(self, program: Program | None) -> Sequence[Way]:
        if program is None or all(mode.name != self.mode for mode in program.modes):
            return Way(self.default), self.changed
        others = tuple(mode for mode in program.modes if mode.name != self.mode)
        return Way(self.default, program=program._replace(modes=others)), Way(self.changed.name)


class Mode(Setting):
    """It adds no kernels, but sends composite operators and views down other paths."""

    def suits(self, features: Features) -> bool:
        # Another mode may take derivatives, which inference mode is there to turn off.
        return features.modes == {self.mode}


class DispatchMode(Mode):
    trusts_float64 = False

    def ways(self, program: Program | None) -> Sequence[Way]:
        """The mode is the reference, since the oracle's own runs of that have such a mode too."""
        return super().ways(program)[::-1]


RELATIONS = (
    Scalar(),
    Setting(
        "onednn",
        "without_onednn",
        "oneDNN",
        Way("native kernels", context="torch.backends.mkldnn.flags(False, None, None, None)"),
        r"(?i)conv(\d|_|t|o)|mm_?$|mv_?$|matmul|linear$|dot$|einsum|gelu|lstm|attention|transformer",
    ),
    Setting("threads", "threads", "one thread", Way("three threads", context="several_threads()")),
    Setting(
        "attention",
        "math_attention",
        "the fused attention",
        Way("the plain attention", context="plain_attention()"),
        r"(?i)attention|transformer",
    ),
    Setting(
        "deterministic",
        "deterministic",
        "the default algorithms",
        Way("the deterministic algorithms", context="deterministic_algorithms()"),
        r"(?i)index|put|scatter|item__|gather|interpolate|upsample|pad|embedding",
    ),
    Mode("functionalize", "functionalize", "the plain run", Way("functionalize")),
    DispatchMode("dispatch-mode", "dispatch_mode", "the plain run", Way("a dispatch mode")),
    Mode("inference", "inference_mode", "the plain run", Way("inference mode"), outputs_only=True),
)
