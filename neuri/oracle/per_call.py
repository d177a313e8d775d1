"""The evidence for each call of a case, so that what excuses one call does not excuse another."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from neuri.libraries.common.executor import Executor
from neuri.libraries.common.laws import Guide
from neuri.oracle.evidence import Evidence
from neuri.stages.observation import Observation, Run
from neuri.stages.stage import LoadedCase


def evidence_of(executor: Executor, case: LoadedCase) -> Evidence:
    """For all the calls together."""
    return Evidence(
        lambda: executor.audit(case),
        lambda: executor.precise(case),
        lambda: executor.noisy(case),
        lambda guide: executor.replay(case, guide),
        lambda: executor.eager(case),
    )


def evidence_of_call(
    executor: Executor, case: LoadedCase, expected: Observation, call: int
) -> Evidence:
    runs = _Runs(executor, case, expected, call)
    return Evidence(runs.audit, runs.precise, runs.noisy, runs.replay, runs.again)


class _Runs:
    """Of one call alone if that gives what it gave in its place. If not, of the calls up to it."""

    def __init__(
        self, executor: Executor, case: LoadedCase, expected: Observation, call: int
    ) -> None:
        self._executor, self._whole, self._expected, self._call = executor, case, expected, call

    @cached_property
    def _part(self) -> tuple[int, LoadedCase, Run | None]:
        """Its first call, its case, and its plain run if that has been made."""
        executor, call = self._executor, self._call
        if call and (alone := executor.some_calls(self._whole, call, call + 1)):
            run = self._shifted(executor.eager(alone), call)
            if isinstance(run, Observation) and _bits(run, call) == _bits(self._expected, call):
                return call, alone, run
        return 0, executor.some_calls(self._whole, 0, call + 1) or self._whole, None

    def audit(self) -> Run:
        first, case, _ = self._part
        return self._shifted(self._executor.audit(case), first)

    def precise(self) -> Run:
        first, case, _ = self._part
        return self._shifted(self._executor.precise(case), first)

    def noisy(self) -> Iterator[Run]:
        first, case, _ = self._part
        return (self._shifted(run, first) for run in self._executor.noisy(case))

    def replay(self, guide: Guide) -> Run:
        first, case, _ = self._part
        return self._shifted(self._executor.replay(case, guide), first)

    def again(self) -> Run:
        _, case, run = self._part
        return run or self._executor.eager(case)

    def _shifted(self, run: Run, first: int) -> Run:
        """With its calls numbered as in the whole case."""
        if not isinstance(run, Observation):
            return run
        values = {at._replace(call=at.call + first): each for at, each in run.values.items()}
        states = [*self._expected.random_states]
        states[first : first + len(run.random_states)] = run.random_states
        return replace(run, values=values, random_states=states)


def _bits(run: Observation, call: int) -> dict[object, object]:
    values = run.values.items()
    return {at: (each.data.shape, each.data.tobytes()) for at, each in values if at.call == call}
