"""What an exception of TensorFlow means."""

import re

from neuri.graph.outcome import Outcome, Result

_FAULT = re.compile(r"RET_CHECK failure|Check failed|please (file|report) a bug", re.IGNORECASE)
_DECLARED_LIMIT = re.compile(
    r"Could not find device for node|No OpKernel was registered|No registered '\w+' OpKernel|"
    r"not in (the )?list of allowed values|gradient registry has no entry|No gradient defined|"
    r"OOM when allocating|bad_alloc"
)
# Checks of an index or a divisor, which some kernels report as an InternalError.
_REFUSAL = re.compile(r"outside of (bounds|the buffer)|only integer div and mod should have errors")
_LIMIT_KINDS = frozenset(
    {"UnimplementedError", "ResourceExhaustedError", "NotImplementedError", "MemoryError"}
)
# Every op that runs eagerly is wrapped in a function, whose name says nothing.
_WRAPPER = re.compile(r"\{\{function_node [^}]*\}\} ?")
# Enough for the cause. What follows it is a list of kernels.
_MESSAGE_LENGTH = 500


def verdict(error: BaseException, node: int | None = None) -> Result:
    kind, text = type(error).__name__, _WRAPPER.sub("", str(error))
    if _DECLARED_LIMIT.search(text):
        outcome = Outcome.UNSUPPORTED
    elif (kind == "InternalError" and not _REFUSAL.search(text)) or _FAULT.search(text):
        outcome = Outcome.FAULT
    else:
        outcome = Outcome.UNSUPPORTED if kind in _LIMIT_KINDS else Outcome.INVALID
    return Result(outcome, f"{kind}: {text[:_MESSAGE_LENGTH].strip()}", node)
