"""In the worker: says how a result is wrong, and asks third opinions on which side is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from neuri.graph import Graph
from neuri.libraries.common.library import Library
from neuri.oracle import Judge, Kind
from neuri.oracle.compare import Difference, differences, type_of
from neuri.oracle.forms import form_of
from neuri.oracle.third_opinion import FLOAT64, is_narrow, nearer
from neuri.stages.observation import Array, Observation, Place, Role
from neuri.stages.stage import Pipeline

_DERIVATIVE = "reverse-mode"  # The relation that compares gradients with finite differences.
_FORMS = {"times -1": "the sign is flipped", "conjugate": "the conjugate"}


@dataclass(frozen=True)
class Examination:
    manner: str = ""  # Such as `NaN is lost`.
    # The other ways to compute the result that bear eager mode out, and those that do not.
    for_eager: tuple[str, ...] = ()
    against_eager: tuple[str, ...] = ()

    @property
    def blames_eager(self) -> bool:
        """A wider dtype runs the same kernel, so it cannot clear that kernel."""
        return bool(self.against_eager) and set(self.for_eager) <= {FLOAT64}


def examine(
    judge: Judge, library: Library, graph: Graph, pipeline: Pipeline, place: Place
) -> Examination:
    expected, actual = judge.executor.eager(judge.load(graph)), judge.wrong_run(graph, pipeline)
    if not (isinstance(expected, Observation) and isinstance(actual, Observation)):
        return Examination()
    found = (each for each in differences(expected, actual, True) if each.kind is not Kind.ALIASING)
    difference = next((each for each in found if each.place == place), None)
    if difference is None or place.role is Role.PYTHON:
        return Examination()
    count = 0 if graph.has_code else len(graph.program().sources)
    snapshots = judge.executor.intermediates(graph)[:count] if count else []
    opinions = list(_opinions(judge, library, graph, difference, expected, actual))
    return Examination(
        manner(difference, expected, actual, [each.data for each in snapshots if each]),
        tuple(name for name, agrees in opinions if agrees),
        tuple(name for name, agrees in opinions if not agrees),
    )


def _opinions(
    judge: Judge,
    library: Library,
    graph: Graph,
    difference: Difference,
    expected: Observation,
    actual: Observation,
) -> Iterator[tuple[str, bool]]:
    """Each way that takes a side, and whether that is eager mode's."""
    eager, loaded = library.targets[library.eager], judge.load(graph)
    if difference.kind is Kind.VALUE and is_narrow(expected):
        side = nearer(difference, judge.executor.precise(loaded), expected, actual)
        yield from [(FLOAT64, side is expected)] if side else []
    is_gradient = difference.place.role is Role.GRADIENT
    names = [each for each in eager.variants if each in library.other_kernels]
    names = [_DERIVATIVE] if is_gradient and _DERIVATIVE in eager.variants else names
    for name in eager.stages[-1].suitable(loaded, names):
        if name == _DERIVATIVE:
            [verdict] = judge.judge(eager.name, [graph], pipeline=eager.pipeline(name))
            if verdict.compared:
                yield "finite differences", not verdict.fault
        else:
            way, run = judge.in_other_way(graph, eager, name)
            side = nearer(difference, run, expected, actual)
            yield from [(way, side is expected)] if side else []


def manner(
    difference: Difference, expected: Observation, actual: Observation, sources: Sequence[Array]
) -> str:
    """A few words on how the result is wrong, if there are any. `sources` are as they began."""
    place, elements = difference.place, difference.elements
    ours, theirs = expected.values.get(place), actual.values.get(place)
    if ours is None or theirs is None:
        return f"{type_of(theirs)} in place of {type_of(ours)}"
    if difference.kind is Kind.DTYPE:
        return f"{theirs.dtype} in place of {ours.dtype}"
    if elements is None:
        return f"{list(theirs.data.shape)} in place of {list(ours.data.shape)}"
    right, wrong, form = (
        ours.data[elements],
        theirs.data[elements],
        form_of(difference, expected, actual),
    )

    def is_among(data: Array, others: Sequence[Array]) -> bool:
        return any(x.shape == data.shape and np.array_equal(x, data) for x in others)

    is_output = place.role is Role.OUTPUT
    earlier = [
        value.data
        for at, value in expected.values.items()
        if at.call < place.call and at[1:] == place[1:]
    ]
    others = expected.written - {place}
    written = [expected.values[at].data for at in others if at in expected.values]
    is_written = place in expected.written
    fits = {
        "NaN is lost": np.isnan(right).all(),
        "NaN": np.isnan(wrong).all(),
        "an infinity is lost": np.isinf(right).all() and np.isfinite(wrong).all(),
        "infinities": np.isinf(wrong).all(),
        "stale, from an earlier call": is_among(theirs.data, earlier),
        "it sees a later write": is_among(theirs.data, written),
        "a write is lost": is_written and is_among(theirs.data, sources),
        "an input is overwritten": place.role is Role.INPUT and not is_written,
        "zeros": not wrong.any(),
        **{words: name in form for name, words in _FORMS.items()},
        "those of an input as it was given": is_output and is_among(theirs.data, sources),
        "the right ones, out of order": np.array_equal(np.sort(right), np.sort(wrong)),
    }
    if words := next((words for words, holds in fits.items() if holds), None):
        return words
    if len(set(right.tolist())) > 1 and form - {"non-finite"}:  # One pair fits any form.
        name, _, number = max(form - {"non-finite"}).partition(" ")
        return f"off by {'a factor of ' * (name == 'times')}{number}"
    return f"{wrong.item():.4g} in place of {right.item():.4g}" if ours.data.size == 1 else ""
