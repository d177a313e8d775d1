"""What the oracle says of one case."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from neuri.graph.outcome import Outcome
from neuri.stages.observation import Failure, Place, Role
from neuri.stages.stage import Blame


class Kind(StrEnum):
    VALUE = "wrong-value"
    DTYPE = "wrong-dtype"
    SHAPE = "wrong-shape"
    ALIASING = "aliasing"
    EXCEPTION = "exception"
    ASSERTION = "internal-assertion"
    CRASH = "crash"
    HANG = "hang"
    MEMORY = "memory"


WRONG_RESULTS = frozenset({Kind.VALUE, Kind.DTYPE, Kind.SHAPE, Kind.ALIASING})
DEATHS = frozenset({Kind.CRASH, Kind.HANG, Kind.MEMORY})
STUCK = (Kind.HANG, Kind.MEMORY)  # The deaths that take a whole limit to show.

UNEXAMINED = "could not be examined"


@dataclass(frozen=True, slots=True)
class Verdict:
    """VALID is a pass only if it is `tested`. INVALID means that eager mode refused the case."""

    outcome: Outcome
    kind: Kind | None = None  # Of the fault, or of the difference that was dismissed.
    message: str = ""
    variant: str = ""  # Empty if the plain eager run is what failed.
    dismissed: str | None = None  # Why a difference is no fault: one of a few fixed phrases.
    unexamined: bool = False  # The target differs, and the runs that might explain it failed.
    fell_back: bool = False  # The target compiled nothing, so nothing was tested.
    blank: bool = False  # The model shows nothing that can be compared, so nothing was tested.
    skipped: frozenset[str] = frozenset()  # The types of the results that were not compared.
    place: Place | None = None  # The tensor that is wrong; for an exception, only its call counts.
    element: tuple[int, ...] = ()  # Of wrong values: the index of the one that is furthest off.
    other: Place | None = None  # What it should, or should not, share storage with.
    origin: str = ""  # The library's function that raised or crashed.
    culprit: str = ""  # The API of a call that is wrong by itself, which may lie inside a layer.
    blame: Blame | None = None  # Set only by a vote.
    form: frozenset[str] = frozenset()  # Of wrong values: see `neuri.oracle.forms`.

    @property
    def fault(self) -> bool:
        return self.outcome is Outcome.FAULT

    @property
    def tested(self) -> bool:
        """Whether it is a fault, or the target ran the case and its results were compared."""
        has_results = self.kind is None or self.kind in WRONG_RESULTS
        compared = has_results and not (self.fell_back or self.blank or self.unexamined)
        return self.fault or (self.outcome is Outcome.VALID and compared)

    @property
    def compared(self) -> bool:
        """Whether two sets of results were compared, and no difference had to be excused."""
        return self.tested and not self.dismissed and self.kind in (None, *WRONG_RESULTS)


def excused(verdict: Verdict, reason: str) -> Verdict:
    """The verdict as no fault. UNEXAMINED is no dismissal either."""
    if reason == UNEXAMINED:
        return replace(verdict, outcome=Outcome.VALID, unexamined=True)
    return replace(verdict, outcome=Outcome.VALID, dismissed=reason)


def exception_verdict(failure: Failure) -> Verdict:
    """The fault of a target or voter that raised on a case that others ran."""
    kind = Kind.ASSERTION if failure.internal else Kind.EXCEPTION
    place = Place(failure.call, Role.OUTPUT, 0)
    return Verdict(Outcome.FAULT, kind, failure.message, place=place, origin=failure.origin)


def gravest(verdicts: Sequence[Verdict]) -> Verdict:
    """A fault, else an unexamined difference, else a dismissal or a pass, else any."""
    return max(
        verdicts,
        key=lambda v: (
            v.fault,
            v.unexamined,
            v.tested,
            bool(v.dismissed),
            v.outcome is Outcome.VALID,
        ),
        default=Verdict(Outcome.UNSUPPORTED, message="no variant of the target applies"),
    )


def refusal_verdict(failure: Failure) -> Verdict:
    """The verdict on a plain eager run that raised."""
    if failure.internal:
        return Verdict(Outcome.FAULT, Kind.ASSERTION, failure.message, origin=failure.origin)
    return Verdict(Outcome.INVALID, message=failure.message)
