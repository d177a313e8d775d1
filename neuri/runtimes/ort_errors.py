"""What ONNX Runtime's exceptions mean. `neuri.stages.errors` says how to read the table."""

import re

from neuri.graph.outcome import Outcome
from neuri.stages.errors import COMMON_LIMITS, LIMIT_WORDS, ErrorTable
from neuri.stages.observation import Failure

RUNTIME = ErrorTable(
    # The standard gives each operator a list of dtypes, and the runtime has kernels for some.
    (Outcome.UNSUPPORTED, r"^NotImplemented:|Could not find an implementation"),
    (Outcome.UNSUPPORTED, r"Type '[\w()]+' of input parameter .* is invalid"),
    (Outcome.UNSUPPORTED, r"Failed to allocate memory"),
    COMMON_LIMITS,
    LIMIT_WORDS,
)

_STATUS = re.compile(r"\[ONNXRuntimeError\] : \d+ : \w+ : |Exception during initialization: ")
# Before the cause stand the source line that raised, and often the whole C++ signature.
_SOURCE = re.compile(r"/?(?:[\w.+-]+/)*(\w+\.(?:cc|cpp|h)):\d+ (?:.*? was false\. )?")
_SIGNATURE = re.compile(r"^.*onnxruntime::.*?\)(?: const)?(?: \[with .*?\])? (?=\w)")
_OPERATOR = re.compile(
    r"while running (\w+) node|Op \((\w+)\)|Optype \((\w+)\)|of operator \((\w+)\)|"
    r"implementation for (\w+)|op_type:(\w+)"
)
_LEAD_IN = re.compile(r"^.*Status Message: |^.*\[(?:Shape|Type)InferenceError\] ")
_NAMES = re.compile(r" (?:in node|for node with name) (?:\([^()]*\)|'[^']*')")
_MESSAGE_LENGTH = 400


def is_runtime_error(error: BaseException) -> bool:
    return type(error).__module__.startswith("onnxruntime")


def failure(error: BaseException) -> Failure:
    """The message starts with the cause, since that is what tells two failures apart."""
    text = " ".join(str(error).split())
    operator, source = _OPERATOR.search(text), _SOURCE.search(text)
    cause = _LEAD_IN.sub("", _STATUS.sub("", text))
    cause = _NAMES.sub("", _SIGNATURE.sub("", _SOURCE.sub("", cause))).strip()
    kind = type(error).__name__
    place = operator[operator.lastindex or 0] if operator else source[1] if source else ""
    failure = Failure(
        f"{kind}: {(cause or text)[:_MESSAGE_LENGTH]}",
        f"onnxruntime {place}".strip(),
        compiling="while running" not in text,
    )
    return RUNTIME.classified(failure, f"{kind}: {text}")
