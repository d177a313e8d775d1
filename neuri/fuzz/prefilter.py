"""Tries many hazards in eager mode, to find the few that are worth a compile."""

from collections.abc import Iterator

import numpy as np

from neuri._core import Mutator
from neuri.fuzz.heuristics.shared import SharedCounter
from neuri.fuzz.sources.base import Candidate, Parent
from neuri.libraries.common.library import Library
from neuri.oracle import Judge
from neuri.stages.observation import Observation, Place, Role, Value
from neuri.stages.stage import Pipeline
from neuri.stages.target import Target

_TIMES = 3  # To follow one hint. The fault may need a certain dtype, or kind of write.
_ALIKE = 0.4  # The share of equal elements at which a result is like an input.


class Prefilter:
    """Each hint is followed only a few times for the same operators."""

    def __init__(self, judge: Judge, library: Library, target: Target) -> None:
        self._judge = judge
        self._library = library
        self._target = target
        self._followed = SharedCounter()

    def lead(self, hazard: Candidate, mutator: Mutator) -> Candidate | None:
        """The graph to compile, if this one gives a hint."""
        graph = hazard.graph
        if graph.program().modes:
            return None
        if lead := self._by_likeness(hazard, mutator):
            return lead
        assert self._target.tuning.prefilter
        pipeline = Pipeline(self._target.tuning.prefilter, self._target.variants[0])
        [verdict] = self._judge.judge(self._target.name, [graph], pipeline=pipeline)
        unusual = [api for api in graph.apis if not self._library.family(api)] or graph.apis
        return hazard if verdict.fault and self._is_due(str(verdict.kind), unusual, 1) else None

    def _by_likeness(self, hazard: Candidate, mutator: Mutator) -> Candidate | None:
        """A result that is much like an input invites a compiler to use one buffer for both."""
        graph, apis = hazard.graph, hazard.graph.apis
        if len(graph) > 2 or "write" in map(self._library.family, apis):
            return None
        run = self._judge.executor.eager(self._judge.load(graph))
        if not isinstance(run, Observation):
            return None
        for pair, is_equal in _likenesses(run):
            if is_equal and pair not in run.aliases:
                return hazard if self._is_due("identity", apis, _TIMES) else None
            # The operator returned its input itself, as `dropout` does in eval mode, or a partly
            # changed copy, as `select_scatter` does. Only a write shows a mix-up of the two.
            is_view = is_equal and pair in run.views
            if len(graph) == 1 and not is_view and self._is_due("write", apis, _TIMES):
                return Parent(graph, hazard.lineage).changed(hazard.origin, mutator, ["overwrite"])
        return None

    def _is_due(self, hint: str, apis: list[str], times: int) -> bool:
        key = " ".join([hint, *sorted(set(map(self._library.operator, apis)))])
        return self._followed.add(key) <= times


def _likenesses(run: Observation) -> Iterator[tuple[tuple[Place, Place], bool]]:
    """Each output and input that have many elements in common, and whether they have all."""
    first = [(place, value) for place, value in run.values.items() if not place.call]
    inputs = [each for each in first if each[0].role is Role.INPUT and _is_varied(each[1])]
    for output, result in first:
        for place, given in inputs if output.role is Role.OUTPUT else ():
            if (result.dtype, result.data.shape) == (given.dtype, given.data.shape):
                same = np.mean(result.data == given.data)
                if same >= _ALIKE:
                    yield (output, place), bool(same == 1)


def _is_varied(value: Value) -> bool:
    """Whether it has so many distinct elements that a result does not equal it by chance."""
    return len(np.unique(value.data)) > max(2, value.data.size / 2)
