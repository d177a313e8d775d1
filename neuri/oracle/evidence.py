"""The further eager runs of one case, each made when it is first needed."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property
from itertools import islice, tee

from neuri.libraries.common.laws import Guide
from neuri.oracle.choices import Choices
from neuri.stages.observation import Failure, Observation, Run

# Noise decides a tie each way with even odds, so one tie in 2**24 survives this many runs.
NOISY_RUNS = 24


class Evidence:
    def __init__(
        self,
        audit: Callable[[], Run],
        precise: Callable[[], Run],
        noisy: Callable[[], Iterator[Run]],
        replay: Callable[[Guide], Run] = lambda guide: Failure("there is no way to replay it"),
        again: Callable[[], Run] | None = None,
    ) -> None:
        self._again = again
        self._audit, self._precise, self._noisy, self._replay = audit, precise, noisy, replay
        self._choices: dict[int, Choices] = {}

    @cached_property
    def audit(self) -> Run:
        return self._audit()

    @cached_property
    def again(self) -> Run:
        """A second plain run. An audit is none if it intercepts operators, which changes paths."""
        return self._again() if self._again else self.audit

    @cached_property
    def precise(self) -> Run:
        return self._precise()

    @cached_property
    def _noise(self) -> Iterator[Run]:
        return tee(islice(self._noisy(), NOISY_RUNS), 1)[0]

    def noisy(self) -> Iterator[Run]:
        """The same runs each time, since a copy of a `tee` replays what any other has drawn."""
        return copy(self._noise)

    def choices(self, expected: Observation, actual: Observation) -> Choices:
        if id(actual) not in self._choices:  # A `Choices` keeps its run, and so its id.
            audit = self.audit if isinstance(self.audit, Observation) else Observation()
            self._choices[id(actual)] = Choices(audit, expected, actual, self._replay)
        return self._choices[id(actual)]

    @property
    def failed(self) -> bool:
        """Whether the audit raised, or every replay that was asked for."""
        stuck = any(each.failed for each in self._choices.values())
        return stuck or isinstance(self.audit, Failure)
