"""Cuts nodes out of a program. What they computed comes in as inputs, with the same values."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from neuri.graph.program import Call, Program, Source, TensorType
from neuri.graph.uses import inputs_of, producers, renumbered

# A longer literal would make a reproducer unreadable, so such a tensor gets random values.
LITERAL_ELEMENTS = 4096


class Snapshot(NamedTuple):
    """A tensor as it was when a run made it."""

    dtype: str
    data: Any  # A NumPy array.
    strides: tuple[int, ...] | None  # None is row-major.


def keep(
    program: Program, kept: Collection[int], snapshots: Sequence[Snapshot | None]
) -> Program | None:
    """The program with only these nodes; None if they read a tensor that has no snapshot."""
    maker = producers(program)
    reads = [inputs_of(node) for node in program.nodes]
    read_inside = {tensor for index in kept for tensor in reads[index]}
    read_outside = {t for index, each in enumerate(reads) if index not in kept for t in each}
    inside = [tensor for tensor, node in enumerate(maker) if node in kept]
    backward = any(step.name != "forward" for step in program.plan)

    parted = {each.storage for at, each in enumerate(program.sources) if at not in read_inside} - {
        0
    }

    sources: dict[int, Source] = {}
    for tensor in sorted(read_inside.difference(inside)):
        if maker[tensor] is None:
            sources[tensor] = source = program.sources[tensor]
            snapshot = snapshots[tensor] if tensor < len(snapshots) else None
            if source.storage in parted and snapshot:
                # A partner that is gone may have filled the storage.
                sources[tensor] = source._replace(recipe=_listed(snapshot) or source.recipe)
        elif tensor < len(snapshots) and (snapshot := snapshots[tensor]):
            sources[tensor] = frozen(snapshot, backward)
        else:
            return None
    numbers = {old: new for new, old in enumerate([*sources, *inside])}
    returns = [tensor for tensor in program.returns if tensor in numbers]
    returns += [t for t in inside if t in read_outside - read_inside and t not in returns]
    return program._replace(
        sources=tuple(sources.values()),
        nodes=tuple(renumbered(program.nodes[index], numbers) for index in sorted(kept)),
        returns=tuple(numbers[tensor] for tensor in returns or inside[-1:]),
        plan=tuple(step_for(step, program, sources) for step in program.plan),
    )


def _listed(snapshot: Snapshot, most: int = LITERAL_ELEMENTS) -> Call | None:
    dtype, data, _ = snapshot
    if not 0 < data.size <= most:
        return None
    values = data.astype("int64") if dtype == "uint64" else data  # A graph's integers are signed.
    return Call("literal", tuple(values.ravel().tolist()))


def frozen(snapshot: Snapshot, backward: bool, most: int = LITERAL_ELEMENTS) -> Source:
    """An input with the snapshot's values, if it has at `most` so many."""
    dtype, data, strides = snapshot
    recipe = _listed(snapshot, most) or Call("normal")
    if len(set(map(repr, recipe.args))) == 1 and data.dtype.kind != "c":
        recipe = Call("full", recipe.args[:1])
    grad = backward and data.dtype.kind in "fc"
    return Source("input", TensorType(dtype, data.shape), recipe, strides, grad=grad)


def step_for(step: Call, program: Program, sources: dict[int, Source]) -> Call:
    """A step of the plan may list a shape for each input, and the inputs have changed."""
    if "shapes" not in step.kwargs:
        return step
    inputs = [index for index, each in enumerate(program.sources) if each.role == "input"]
    given = dict(zip(inputs, step.kwargs["shapes"], strict=True))
    shapes = [
        given.get(tensor, list(source.type.shape))
        for tensor, source in sources.items()
        if source.role == "input"
    ]
    return step._replace(kwargs={**step.kwargs, "shapes": shapes})
