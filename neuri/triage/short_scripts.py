"""What a worker finds out about a graph, so that its script can be short and still true."""

import math
from typing import Any

from neuri.graph import Graph
from neuri.graph.folding import written_out
from neuri.graph.program import SCALAR, Call, Program, Source
from neuri.libraries.common import dtypes, steps
from neuri.libraries.common.executor import Executor
from neuri.libraries.common.library import Library
from neuri.libraries.common.short import FEW, LISTED
from neuri.stages.observation import OUTLINE_PARTS, Observation, Place, Role, Run
from neuri.stages.stage import Claim

# The oracle gets drawn values as a literal, and a graph's text has a limit.
_MOST_DRAWN = 1 << 16


def readable(executor: Executor, graph: Graph) -> tuple[Graph, tuple[int, ...]] | None:
    """The graph with rounded values in its small tensors, and seeded ones in those listed next.

    None if its values are as readable as they get. The oracle has yet to judge the new ones.
    """
    program = graph.program()
    if any(map(steps.input_keywords, program.plan)):
        return None  # Its recipes give each call other values.
    free = {
        number: source
        for number, source in enumerate(program.sources)
        if source.recipe.name in ("normal", "uniform")
        and dtypes.differentiable(source.type.dtype)
        and not (source.storage or source.tensor)
    }
    sizes = {number: math.prod(each.type.shape) for number, each in free.items()}
    large = [
        number
        for number, each in free.items()
        if each.recipe.name == "normal" and FEW < sizes[number] <= _MOST_DRAWN
    ]
    drawn = executor.seeded(program, large)
    values = dict(drawn)
    small = {at: x for at, x in free.items() if 0 < sizes[at] <= LISTED and at not in drawn}
    for number, data in zip(small, _arrays(executor, program, [*small.values()]), strict=True):
        if data is not None:
            values[number] = [_rounded(each) for each in data.ravel().tolist()]
    if not values:
        return None
    sources = tuple(
        each._replace(recipe=Call("literal", tuple(values[at]))) if at in values else each
        for at, each in enumerate(program.sources)
    )
    return Graph(program._replace(sources=sources)), tuple(drawn)


def write(library: Library, executor: Executor, graph: Graph, claim: Claim, run: Run | None) -> str:
    """`run` is the plain eager one, unless that is what fails."""
    claim = claim._replace(short=True, draws=False)
    if run is None:
        return library.reproducer(graph, claim)
    if not isinstance(run, Observation):
        return library.reproducer(graph, claim._replace(draws=True))

    def outline(call: int, number: int) -> str:
        value = run.values.get(Place(call, Role.PYTHON, number - number % OUTLINE_PARTS))
        return value.text.partition(" is ")[2] if value else ""

    if place := claim.place:
        number = place.number if place.role is Role.PYTHON else 0
        claim = claim._replace(outline=outline(place.call, number))
    claim = claim._replace(
        writes=_writes(executor, graph.program(), run),
        draws=executor.draws(run),
        returns_a_tensor=outline(0, 0) == "tensor",
    )
    return library.reproducer(graph, claim)


def _writes(executor: Executor, program: Program, run: Observation) -> bool:
    """Some kernels write without saying so, as batch norm does, so the values are compared too."""
    if run.written or any("out" in node.kwargs for node in program.nodes):
        return True
    if not any(place.role in (Role.INPUT, Role.STATE) for place in run.values):
        return False
    sources = steps.step_sources(program, program.plan[0])
    tensors = [each for each in sources if each.layout != SCALAR]
    if any(each.storage or each.tensor for each in tensors):
        return True
    inputs = [each for each in tensors if each.role == "input"]
    for number, before in enumerate(_arrays(executor, program, inputs, as_placed=True)):
        after = run.values.get(Place(0, Role.INPUT, number))
        if before is not None and after and before.tobytes() != after.data.tobytes():
            return True
    if program.code or any(node.layer for node in program.nodes):
        return False  # Each run has a model of its own.
    # Without layers, a script may make variables of the weights, which both runs then use.
    weights = _arrays(executor, program, [x for x in tensors if x.role == "weight"], as_placed=True)
    state = {x.data.tobytes() for at, x in run.values.items() if at[:2] == (0, Role.STATE)}
    return any(each is not None and each.tobytes() not in state for each in weights)


def _arrays(
    executor: Executor, program: Program, sources: list[Source], as_placed: bool = False
) -> list[Any]:
    """Each source's values, or None. A stride of 0 shows only the first slice of those."""
    dense = (Source("input", x.type, x.recipe) for x in sources)
    placed = (written_out(x)._replace(role="input", grad=False) for x in sources)
    alone = Program(program.library, tuple(placed if as_placed else dense), (), ())
    snapshots = executor.intermediates(Graph(alone)) if sources else []
    return [each and each.data for each in snapshots] + [None] * (len(sources) - len(snapshots))


def _rounded(value: complex) -> complex:
    if isinstance(value, complex):
        return complex(_rounded(value.real), _rounded(value.imag))
    return float(f"{value:.2g}")
