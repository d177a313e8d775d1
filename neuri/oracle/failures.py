"""Why a target may raise where eager mode did not. An excuse covers only errors that it can cause.

Randomness can cause an index error, if a random value is used as an index. It cannot cause a failed
check of strides.
"""

import re

from neuri.libraries.common.taint import Reason
from neuri.oracle.evidence import Evidence
from neuri.oracle.excuses import ROUNDING
from neuri.oracle.verdict import UNEXAMINED
from neuri.stages.observation import Failure, Observation, Use

# Whatever the values are, a target must agree with itself, and its own code must hold together.
_OF_THE_TARGET = re.compile(r"(?i)\bstrides?\b|^(Attribute|Name|UnboundLocal|Import|Syntax)Error")
# The errors that may follow from each use of a value that is not promised.
_FOLLOWS = {
    Use.INDEX: r"index|indices|out of (bound|range)|not in \[|class values|offsets|segment",
    Use.DIVISOR: r"(division|divide|modulo) by zero|ZeroDivision",
    Use.SHAPE: r"size|shape|dim|length|element|empty|broadcast|index|out of (bound|range)",
    Use.BRANCH: r"",
}
# How an operator refuses its operand's values.
_REFUSES_VALUES = re.compile(
    r"(?i)singular|invertible|positive.definite|converge|full rank|\b(nan|inf|infinity|finite)\b|"
    r"probabilit|between 0 and 1|negative|positive|sorted|without overflow|by zero|[<>]=? ?[01]\b"
)


def explain_failure(failure: Failure, evidence: Evidence) -> str | None:
    """The reason for a dismissal, UNEXAMINED, or None for a fault."""
    message, audit = failure.message, evidence.audit
    if isinstance(audit, Observation) and Use.ARGUMENT in audit.uses:
        return audit.uses[Use.ARGUMENT]
    if failure.internal or _OF_THE_TARGET.search(message):
        return None
    uses = [use for use, words in _FOLLOWS.items() if re.search(words, message, re.IGNORECASE)]
    of_values = bool(_REFUSES_VALUES.search(message))
    if isinstance(audit, Failure):
        return UNEXAMINED if not failure.compiling and (of_values or uses != [Use.BRANCH]) else None
    if "single memory location" in message:  # Only some of eager mode's kernels check for that.
        overlaps = any(Reason.OVERLAP in each.undefined for each in audit.values.values())
        return str(Reason.OVERLAP) if overlaps else None
    reasons = [audit.uses[use] for use in uses if use in audit.uses]
    if of_values:
        marks = [why for each in audit.values.values() for why in (*each.undefined, *each.chosen)]
        reasons += [why for why in [*marks, *audit.control_taints] if why != Reason.EITHER]
    if failure.compiling:  # A compiler sees no values, but may fold what is uninitialised.
        return next((each for each in reasons if each == Reason.UNINITIALISED), None)
    if reasons:
        return reasons[0]
    alike = (
        _are_alike(message, run.message) for run in evidence.noisy() if isinstance(run, Failure)
    )
    return ROUNDING if any(alike) else None


def _are_alike(first: str, second: str) -> bool:
    kinds = [_REFUSES_VALUES, *(re.compile(f"(?i){each}") for each in _FOLLOWS.values() if each)]
    return first == second or any(kind.search(first) and kind.search(second) for kind in kinds)
