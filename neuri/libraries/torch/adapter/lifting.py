"""Turns a graph of nodes into one with code, to which Python can then be added."""

from neuri.code.words import WEIGHT
from neuri.graph.program import Program, Source
from neuri.libraries.common import recipes
from neuri.libraries.torch.adapter import allowed, emit


def as_code(program: Program) -> Program | None:
    """The same model, or None if its text is outside the grammar, as that of a mode is.

    `forward` takes `x0`, `x1` and so on, and has a statement for each node, which assigns `t2`,
    `t3` and so on, by the tensors' numbers. `__init__` makes the layers, and `self.w4` and so on.
    """
    if program.code or program.modes:
        return program if program.code else None
    sources = tuple(map(_outside_forward, program.sources))
    numbers = [index for index, each in enumerate(sources) if each.role == "weight"]
    made = {index: f"{WEIGHT}({number})" for number, index in enumerate(numbers)}
    code = emit.model_source(program._replace(sources=sources), "Model", made)
    kept = tuple(each for each in sources if each.role != "const")
    lifted = Program(program.library, kept, (), (), program.plan, code=code)
    return None if allowed.refusal(lifted) else lifted


def _outside_forward(source: Source) -> Source:
    """Code can write a constant only as `torch.full` or `torch.tensor`. Others become weights."""
    is_plain = not (source.layout or recipes.placement(source) or recipes.wants_grad(source))
    is_written = is_plain and source.recipe.name in ("full", "literal")
    return source._replace(role="weight") if source.role == "const" and not is_written else source
