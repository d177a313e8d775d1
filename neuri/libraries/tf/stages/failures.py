"""What an exception from a compiler, or from compiled code, means."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum

from neuri.errors import UserError
from neuri.graph.outcome import Outcome
from neuri.libraries.tf.adapter.execution import classify
from neuri.stages.observation import Failure


class Part(StrEnum):
    TRACING = "tracing"
    GRAPH = "the graph executor"
    XLA = "XLA"
    CONVERTING = "the TFLite converter"
    INTERPRETING = "the TFLite interpreter"


_INTERNAL = re.compile(r"RET_CHECK failure|Check failed|during context \[")
_LIMIT_KINDS = ("UnimplementedError", "ResourceExhaustedError", "NotImplementedError")
_LIMIT_WORDS = re.compile(
    r"not (yet |currently )?(supported|implemented)|unsupported|unimplemented|"
    r"only\b.*\b(support|implemented)|supports? only|(not|n't) (yet |currently )?(support|handle)",
    re.IGNORECASE,
)
# An op's lowering checks its own arguments, often more strictly than the eager kernel, and so
# declares what it takes. An error in XLA's own terms shows that the lowering built invalid HLO.
_INVALID_HLO = re.compile(
    r"\b(pred|[sufc]\d+|bf16)\[|\b(PRED|[SUFC](8|16|32|64|128)|BF16)\b|"
    r"\b(HLO|[Bb]inary op|XlaOp|[Ww]indow)\b"
)
_CONVERTER_LIMITS = re.compile(
    r"neither a custom op nor a flex op|failed to legalize|^'tf\.\w+' op|"
    r"(operand|result) #\d+ must be|op attribute '\w+' failed to satisfy|failed to verify that"
)
# A kernel's own list of what it takes: types, ranks, and operands that must be constant.
# Some refuse without a word, and then the message begins with their node.
_INTERPRETER_LIMITS = re.compile(
    r"^Node number|(?i:type)|NumDimensions\(\w+\) (<|>|!=|==)|IsConstant|IsPowerOfTwo|kMax|"
    r"INT\d+_MAX|spatial_dims_num|unresolved custom op|"
    # Its check of operands' values. Only a reshape's is of what the converter computed.
    r"kernels/(?!reshape)\w+\.cc:\d+ .*failed to invoke"
)
_DIAGNOSTIC = re.compile(r"\berror: (?:loc\(.*?\): )?(.*)")
_NODE = re.compile(r"\{\{(?:function_)?node ([^}]*)\}\}")
_FUNCTION = re.compile(r"(__inference|cluster)_[\w<>]+(\[[^]]*\])?")
# Before the cause may come the stack that made the node.
_PREAMBLE = re.compile(r"Graph execution error|Detected at node|<stack traces|in user code|\s\s")
_MESSAGE_LENGTH = 400


class _Raised(Exception):
    def __init__(self, during: Part, error: Exception) -> None:
        self.during, self.error = during, error


@contextmanager
def blaming(during: Part) -> Iterator[None]:
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        raise _Raised(during, error) from error


def failure(error: Exception) -> Failure:
    if not isinstance(error, _Raised):
        result = classify(error)
        return Failure(
            result.message,
            unsupported=result.outcome is Outcome.UNSUPPORTED,
            internal=result.outcome is Outcome.FAULT,
        )
    during, cause = error.during, error.error
    classify(cause)  # Raises it again if it is ours.
    kind, text = type(cause).__name__, _gist(during, str(cause))
    # Errors are alike, whichever op's lowering or kernel provoked them.
    op = re.search(r"(?: \[|Node number \d+ \()(\w+?)(?:V\d)?(\]$|\))", text)
    internal = bool(_INTERNAL.search(text))
    return Failure(
        f"{kind}: {text[:_MESSAGE_LENGTH]}",
        f"{during}, at {op[1]}" if op else str(during),
        unsupported=_is_limit(during, kind, text),
        internal=internal,
        compiling=during not in (Part.GRAPH, Part.INTERPRETING),
    )


def _gist(during: Part, text: str) -> str:
    """The cause, without the stacks and the advice around it."""
    if during is Part.CONVERTING and (found := _DIAGNOSTIC.findall(text)):
        lacking = [each for each in found if "neither a custom op" in each]
        return "; ".join(dict.fromkeys(lacking or found[:1]))
    nodes = [each for each in _NODE.findall(text) if not _FUNCTION.match(each)]
    lines = [each for each in text.splitlines() if each.strip()]
    line = next((each for each in lines if not _PREAMBLE.match(each)), "".join(lines[-1:]))
    line = _FUNCTION.sub("the function", _NODE.sub("", line)).partition(" [Op:")[0]
    # In brackets, which do not count when messages are compared.
    named = [re.sub(r"_\d+$", "", each.rpartition("/")[2]) for each in nodes[:1]]
    return " ".join([*line.split(), *(f"[{each}]" for each in named)])


def _is_limit(during: Part, kind: str, text: str) -> bool:
    if during is Part.GRAPH:  # It has eager mode's kernels, so only a rewrite can ask for others.
        return kind == "ResourceExhaustedError"
    if kind in _LIMIT_KINDS or _LIMIT_WORDS.search(text):
        return True
    if during is Part.TRACING:  # A shape function states what its op takes.
        return not _INTERNAL.search(text)
    if during is Part.XLA:
        return kind != "InternalError" and not _INVALID_HLO.search(text)
    limits = _CONVERTER_LIMITS if during is Part.CONVERTING else _INTERPRETER_LIMITS
    return bool(limits.search(text))
