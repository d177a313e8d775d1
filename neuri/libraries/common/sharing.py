"""What the labels `storage(n)` and `tensor(n)` mean, for the backend and the emitter alike.

A label without a partner that fits shares nothing, so no edit of a graph can make one invalid.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from neuri.graph.program import Call, Program, Source, TensorType
from neuri.libraries.common import recipes, steps

Key: TypeAlias = tuple[int, str]  # The label and the dtype of a storage.

# These recipes give each element of one tensor, so they cannot fill a storage of another size.
_LISTING = ("literal", "file")


class Storage(NamedTuple):
    filling: Source  # A vector as long as the storage.
    listed: tuple[Source, ...]  # The members whose own values are then written over it.


class Shared(NamedTuple):
    """What the sources of one call share, by their numbers."""

    same: dict[int, int]  # For a source that is another one, that other.
    views: dict[int, Key]
    storages: dict[Key, Storage]


def has_labels(sources: Iterable[Source]) -> bool:
    return any(each.storage or each.tensor for each in sources)


def is_used(program: Program) -> bool:
    """Whether any of its calls has sources that share something."""
    return any(same_tensors(each) or _groups(each) for each in labelled_calls(program))


def place(source: Source) -> tuple[tuple[int, ...], int]:
    """Its strides and offset."""
    return source.strides or recipes.row_major(source.type.shape), source.offset


def span(source: Source) -> int:
    """The length of the shortest storage that holds it."""
    if not math.prod(shape := source.type.shape):
        return source.offset
    strides, offset = place(source)
    return offset + 1 + sum((n - 1) * step for n, step in zip(shape, strides, strict=True))


def same_tensors(sources: Sequence[Source]) -> dict[int, int]:
    """Weights come first, since they are there before any input."""
    firsts: dict[object, int] = {}
    same = {}
    for index, each in sorted(enumerate(sources), key=lambda pair: pair[1].role != "weight"):
        if each.tensor and each.role != "const":
            key = each.tensor, each.type, place(each), recipes.wants_grad(each)
            if (first := firsts.setdefault(key, index)) != index:
                same[index] = first
    return same


def of_weights(program: Program) -> Shared:
    """What is made with the model, and lasts. Its storages have room for every call's inputs."""
    sources = program.sources
    members: defaultdict[Key, list[Source]] = defaultdict(list)
    views: dict[int, Key] = {}
    for call in labelled_calls(program):
        for key, group in _groups(call).items():
            if weights := [index for index in group if call[index].role == "weight"]:
                members[key] += (call[each] for each in group if call[each] not in members[key])
                views |= dict.fromkeys(weights, key)
    same = {a: b for a, b in same_tensors(sources).items() if sources[a].role == "weight"}
    return Shared(same, views, {key: _storage(each) for key, each in members.items()})


def of_inputs(sources: Sequence[Source], weights: Shared) -> Shared:
    """What is made for one call. A view whose storage is not listed is one of the model's."""
    groups = _groups(sources)
    same = {a: b for a, b in same_tensors(sources).items() if sources[a].role == "input"}
    views = {i: key for key, group in groups.items() for i in group if sources[i].role == "input"}
    own = [key for key in groups if key not in weights.storages]
    return Shared(same, views, {key: _storage([sources[i] for i in groups[key]]) for key in own})


def joins_inputs_to_weights(program: Program) -> bool:
    return any(
        {call[index].role for index in group} == {"input", "weight"}
        for call in labelled_calls(program)
        for group in (*_groups(call).values(), *same_tensors(call).items())
    )


def labelled_calls(program: Program) -> list[Sequence[Source]]:
    """The sources of each call in which some have a label."""
    if not any(each.storage or each.tensor or each.changes for each in program.sources):
        return []
    calls = [program.sources, *(steps.step_sources(program, step) for step in program.plan)]
    return [each for each in calls if has_labels(each)]


def _groups(sources: Sequence[Source]) -> dict[Key, list[int]]:
    same = same_tensors(sources)
    groups = defaultdict(list)
    for index, each in enumerate(sources):
        if each.storage and each.role != "const" and index not in same:
            groups[each.storage, each.type.dtype].append(index)
    return {key: group for key, group in groups.items() if len(group) > 1}


def _storage(members: Sequence[Source]) -> Storage:
    kind = TensorType(members[0].type.dtype, (max(map(span, members)),))
    drawn = (each.recipe for each in members if each.recipe.name not in _LISTING)
    listed = tuple(each for each in members if each.recipe.name in _LISTING)
    return Storage(Source("input", kind, next(drawn, Call("full", (0,)))), listed)
