"""What became of one case."""

from dataclasses import dataclass
from enum import StrEnum


class Outcome(StrEnum):
    VALID = "valid"
    INVALID = "invalid"  # The library refused the graph with an ordinary argument error.
    UNSUPPORTED = "unsupported"  # The library declared a limit of its own.
    FAULT = "fault"  # The library is wrong: a signal, an internal assertion, a wrong result.
    BUG = "bug"  # We are wrong.


@dataclass(frozen=True, slots=True)
class Result:
    outcome: Outcome
    message: str = ""
    node: int | None = None  # The node that raised; None if it was an input or the backward pass.


VALID = Result(Outcome.VALID)
