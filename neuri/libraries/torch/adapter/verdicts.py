"""What an exception of PyTorch means."""

import re

from neuri.graph.outcome import Outcome, Result

_FAULT = re.compile(r"INTERNAL ASSERT FAILED|please report a bug", re.IGNORECASE)
# Some assertions only tell the caller what not to do, or what is not there yet.
_INSTRUCTION = re.compile(r"is not allowed\. Please ensure")
_NOT_YET = re.compile(r"\bNYI\b|For now, this is not supported|is currently only supported")
_DECLARED_LIMIT = re.compile(
    r"not implemented for|is not implemented|can't allocate memory|not enough memory|"
    r"out of memory|bad_alloc"
)
# Enough for the cause. What follows it is a list of overloads or backends.
_MESSAGE_LENGTH = 500


def verdict(error: BaseException, node: int | None = None) -> Result:
    text = str(error)
    if _NOT_YET.search(text):
        outcome = Outcome.UNSUPPORTED
    elif _FAULT.search(text) and not _INSTRUCTION.search(text):
        outcome = Outcome.FAULT
    elif isinstance(error, NotImplementedError | MemoryError) or _DECLARED_LIMIT.search(text):
        outcome = Outcome.UNSUPPORTED
    else:
        outcome = Outcome.INVALID
    return Result(outcome, f"{type(error).__name__}: {text[:_MESSAGE_LENGTH].strip()}", node)
