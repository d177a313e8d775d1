"""What a reduced fault needs of its arguments, whatever its operators are.

Reduction tries to make each thing about a case plain. What is still unusual after it, such as an
integer dtype or a negative axis, is therefore what separates failing from passing.
"""

from dataclasses import dataclass

from neuri.graph.program import Program
from neuri.graph.uses import inputs_of, tensor_types, tensors_in
from neuri.triage.circumstances import circumstances
from neuri.triage.triggers import operand_marks, value_marks

# The reducer moves towards these, so they survive without being needed.
_PLAINEST = {"0-d", "zero"}
_SAME = {"int": "integers", "uint": "integers", "bool": "integers", "float": "float64"}
_LARGE = 8  # An extent above this fills a vector register.
_OUT = "out"


@dataclass(frozen=True)
class Needs:
    general: frozenset[str]
    keywords: frozenset[str]  # These mean the same only in calls that are spelt alike.
    apis: frozenset[str]
    spelling: frozenset[int]  # How many positional arguments its calls have.
    # False if reduction ran out of time. Some of the needs may then be mere leftovers.
    proven: bool

    def __str__(self) -> str:
        return ", ".join(sorted(self.general | self.keywords))

    def unlike(self, other: "Needs") -> bool:
        """Whether one fault is shown to need something that the other does without."""
        ours, theirs = self.general, other.general
        if self.spelling == other.spelling and self.apis == other.apis:
            ours, theirs = ours | self.keywords, theirs | other.keywords
        more = [self.proven and bool(ours - theirs), other.proven and bool(theirs - ours)]
        # Another API may simply not take the plainer arguments.
        return any(more) if _names(self.apis) == _names(other.apis) else all(more)


def is_way_of_calling(need: str) -> bool:
    """Whether it leads to other code than a plain call's, where a dtype or a size may not."""
    return need in (f"{_OUT}=", "strided") or need.startswith("under ")


def _names(apis: frozenset[str]) -> set[str]:
    """A method takes the arguments that the function of its name does."""
    return {api.rpartition(".")[2] for api in apis}


def needs_of(program: Program, proven: bool) -> Needs:
    marks = {f"under {mode.name}" for mode in program.modes}
    marks |= circumstances(program)
    keywords: set[str] = set()
    if any("shapes" in step.kwargs for step in program.plan):
        marks.add("other shapes")
    if any(extent > _LARGE for each in program.sources for extent in each.type.shape):
        marks.add("large")
    types = tensor_types(program)
    for node in program.nodes:
        reads = inputs_of(node)
        for tensor in reads:
            marks.update(operand_marks(program, types, tensor))
            if tensor >= len(program.sources) and reads.count(tensor) > 1:
                marks.add("one result twice")
        marks.update(each for each in value_marks(node) if not each.startswith(("with ", "to ")))
        if _OUT in node.kwargs:
            marks.add(f"{_OUT}=")
        options = {**node.kwargs, **(node.layer.kwargs if node.layer else {})}
        keywords.update(f"{key}=" for key, value in options.items() if not tensors_in(value))
    return Needs(
        frozenset(_SAME.get(each, each) for each in marks - _PLAINEST),
        frozenset(keywords),
        frozenset(node.api for node in program.nodes),
        frozenset(len(node.args) for node in program.nodes),
        proven,
    )
