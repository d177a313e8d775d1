"""How likely a maintainer is to fix a finding, and why.

Trackers fix silent wrong results, regressions and failures of ordinary programs first. So a finding
starts with points for its symptom, and loses some for each unusual thing that its reduced graph
still has. Reduction has tried to do without each, so the fault is taken to need them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from neuri.graph.program import SCALAR, Program
from neuri.graph.uses import tensor_types
from neuri.levels import Level
from neuri.libraries.common import control
from neuri.libraries.common.library import Library
from neuri.oracle.verdict import Kind
from neuri.stages.target import Target

_SYMPTOMS = {
    Kind.VALUE: (100, "silently wrong values"),
    Kind.SHAPE: (90, "silently a wrong shape"),
    Kind.DTYPE: (90, "silently a wrong dtype"),
    Kind.ALIASING: (90, "silently wrong aliasing"),
    Kind.CRASH: (80, "a crash"),
    Kind.EXCEPTION: (70, "an error where eager mode has none"),
    Kind.ASSERTION: (70, "an internal error where eager mode has none"),
    Kind.HANG: (50, "a hang"),
    Kind.MEMORY: (50, "it runs out of memory"),
}
_ERROR_WORDING = (40, "eager mode refuses the call, with an internal error for an ordinary one")
_REGRESSION = (30, "a regression")
# Wrong values stay high with a setting or a mode, and an error is at best medium.
_LEAST = {Level.HIGH: 90, Level.MEDIUM: 55}
_USUAL_SIZES = 1e-10, 1e10  # Models do meet NaN, and must be able to see it.
_EVERYDAY_DTYPES = {"float32", "float64", "float16", "bfloat16", "int64", "int32", "bool"}


@dataclass(frozen=True)
class Rank:
    points: int
    reasons: tuple[str, ...]  # The symptom, and then what counts for or against it.

    @property
    def level(self) -> Level:
        return next((level for level, least in _LEAST.items() if self.points >= least), Level.LOW)

    @property
    def why(self) -> str:
        return "; ".join(self.reasons)


@dataclass(frozen=True)
class Ranked:
    """What is known of a finding. Its folder may be damaged, and its library not installed."""

    kind: str
    valid: bool
    variant: str = ""
    regression: bool = False
    program: Program | None = None
    library: Library | None = None
    target: Target | None = None
    fixed_in: str = ""  # A newer version that does not have it.


def rank(finding: Ranked) -> Rank:
    is_wording = finding.kind == Kind.ASSERTION and finding.target and finding.target.eager
    counted = [_ERROR_WORDING if is_wording else _SYMPTOMS[Kind(finding.kind)]]
    counted += [_REGRESSION] * finding.regression
    against = list(_oddities(finding))
    if finding.program and not against and not is_wording:
        counted.append((0, "an ordinary program, with default settings"))
    counted += [(-points, reason) for points, reason in sorted(against, key=lambda each: -each[0])]
    return Rank(sum(points for points, _ in counted), tuple(reason for _, reason in counted))


def _oddities(finding: Ranked) -> Iterator[tuple[int, str]]:
    if finding.fixed_in:
        yield 100, f"{finding.fixed_in} no longer has it"
    if not finding.valid:
        yield 40, "its arguments may be invalid"
    if target := finding.target:
        if any(stage.deprecated for stage in target.stages):
            yield 35, f"{target.name} is deprecated"
        if finding.variant and finding.variant not in target.everyday:
            points, noun = (20, "relation") if target.eager else (10, "setting")
            yield points, f"it needs the {noun} {finding.variant}"
    if finding.program and finding.library:
        yield from _odd_calls(finding.program, finding.library)
        yield from _odd_tensors(finding.program)


def _odd_calls(program: Program, library: Library) -> Iterator[tuple[int, str]]:
    apis = [node.api for node in program.nodes]
    if private := [api for api in apis if library.is_private(api)]:
        yield 30, f"{private[0]} is private"
    elif rare := [api for api in apis if not library.is_everyday(api)]:
        yield 15, f"few models use {rare[-1].rpartition('.')[2]}"
    if modes := [mode.name for mode in program.modes if mode.name not in control.NAMES]:
        yield 10 * len(modes), f"it needs {' and '.join(modes)}"


def _odd_tensors(program: Program) -> Iterator[tuple[int, str]]:
    types = [each for each in tensor_types(program) if each]
    if layouts := {each.layout for each in program.sources if each.layout not in (None, SCALAR)}:
        yield 20, f"it needs the layout {min(filter(None, layouts))}"
    if any(0 in each.shape for each in types):
        yield 20, "it needs an empty tensor"
    given = (x for each in program.sources if each.recipe.name == "full" for x in each.recipe.args)
    if any(x and not _USUAL_SIZES[0] < abs(x) < _USUAL_SIZES[1] for x in given if x == x):
        yield 20, "it needs an infinite, huge or tiny value"
    if rare := {each.dtype for each in types} - _EVERYDAY_DTYPES:
        yield 15, f"it needs {min(rare)}"
    tensors = [each for each in program.sources if each.layout != SCALAR]
    floats = {each.type.dtype for each in tensors if "float" in each.type.dtype}
    if len(floats) > 1:
        yield 10, f"it mixes {' and '.join(sorted(floats))}"
