"""Augmentation across forms: other ranks, booleans and strings, for the library to judge."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from neuri.infer.forms import Form, leaves, map_leaves
from neuri.infer.records import Sample
from neuri.rules.templates import RANKS

_NEW_EXTENT = 2


def other_ranks(sample: Sample) -> Iterator[Sample]:
    """With a leading axis more or less, on all tensors, the highest, or the first."""
    form, point = sample.form, sample.query.point
    shapes, attributes = form.shapes(point), point[form.extent_count :]
    every = range(len(shapes))
    highest = [index for index in every if form.ranks[index] == max(form.ranks)]
    groups = (every, [index for index in every if form.ranks[index]], highest, every[:1])
    for group in dict.fromkeys(map(tuple, groups)):
        for grow in (True, False):
            if not group or any(form.ranks[i] + (1 if grow else -1) not in RANKS for i in group):
                continue
            new = [
                shape if index not in group else (_NEW_EXTENT, *shape) if grow else shape[1:]
                for index, shape in enumerate(shapes)
            ]
            wider = Form(form.node, tuple(map(len, new)))
            extents = tuple(extent for shape in new for extent in shape)
            # An axis may now be out of range.
            nearer = tuple(v - (v > 0) + (v < -1) if abs(v) < len(RANKS) else v for v in attributes)
            for values in dict.fromkeys((attributes, nearer)):
                yield replace(
                    sample, form=wider, query=sample.query._replace(point=extents + values)
                )


def other_literals(sample: Sample, strings: Mapping[str, Collection[str]]) -> Iterator[Sample]:
    """With one boolean flipped, or one string replaced by another that its keyword has had."""
    for place, (value, keyword) in enumerate(leaves(sample.form.node)):
        if isinstance(value, bool):
            yield _with_leaf(sample, place, not value)
        elif isinstance(value, str) and keyword:
            yield from (_with_leaf(sample, place, s) for s in strings[keyword] if s != value)


def _with_leaf(sample: Sample, place: int, new: Any) -> Sample:
    places = iter(range(len(leaves(sample.form.node))))
    node = map_leaves(sample.form.node, lambda _, old: new if next(places) == place else old)
    return replace(sample, form=Form(node, sample.form.ranks))
