"""What an exception of Keras, or of the backend under it, means."""

import re

from neuri.graph.outcome import Outcome, Result

_FAULT = re.compile(
    r"INTERNAL ASSERT FAILED|please report a bug|RET_CHECK failure|\bINTERNAL: ", re.IGNORECASE
)
_DECLARED_LIMIT = re.compile(
    r"not implemented|not supported|only supports?|does not support|unsupported|"
    r"No OpKernel was registered|Could not find device for node|UNIMPLEMENTED|"
    r"can't allocate memory|not enough memory|out of memory|bad_alloc|RESOURCE_EXHAUSTED",
    re.IGNORECASE,
)
# Keras wraps what a layer raises in terminal colours and a list of the call's arguments.
_DECORATION = re.compile(r"\x1b\[\d+m|\s*Arguments received by .*", re.DOTALL)
_MESSAGE_LENGTH = 500


def message(error: BaseException) -> str:
    text = " ".join(_DECORATION.sub("", str(error)).split())
    return f"{type(error).__name__}: {text[:_MESSAGE_LENGTH]}"


def verdict(error: BaseException, node: int | None = None) -> Result:
    text = f"{type(error).__name__}: {error}"
    if _FAULT.search(text):
        outcome = Outcome.FAULT
    elif isinstance(error, NotImplementedError | MemoryError) or _DECLARED_LIMIT.search(text):
        outcome = Outcome.UNSUPPORTED
    else:
        outcome = Outcome.INVALID
    return Result(outcome, message(error), node)
