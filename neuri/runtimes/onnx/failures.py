"""What an exception of ONNX Runtime means."""

import re

from neuri.stages.observation import Failure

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
# The standard gives each operator a list of dtypes, and the runtime has kernels for some of them.
_LIMIT = re.compile(
    r"Could not find an implementation|Type '[\w()]+' of input parameter .* is invalid|"
    r"not (yet |currently )?(supported|implemented)|unsupported|only supports?\b|"
    r"(not|n't) (yet |currently )?support|Failed to allocate memory",
    re.IGNORECASE,
)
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
    return Failure(
        f"{kind}: {(cause or text)[:_MESSAGE_LENGTH]}",
        f"onnxruntime {place}".strip(),
        unsupported=kind == "NotImplemented" or bool(_LIMIT.search(text)),
        compiling="while running" not in text,
    )
