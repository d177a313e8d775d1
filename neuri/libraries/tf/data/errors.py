"""What TensorFlow's exceptions mean. `neuri.stages.errors` says how to read the tables."""

import re

from neuri.graph.outcome import Outcome
from neuri.stages.errors import COMMON_LIMITS, LIMIT_WORDS, ErrorTable

_WRAPPER = re.compile(r"\{\{function_node [^}]*\}\} ?")

NO_KERNEL = ErrorTable(
    (Outcome.UNSUPPORTED, r"Could not find device for node|No OpKernel was registered"),
    (Outcome.UNSUPPORTED, r"No registered '\w+' OpKernel|not in (the )?list of allowed values"),
)
_FAILED_CHECKS = ErrorTable((Outcome.FAULT, r"RET_CHECK failure|Check failed|during context \["))
_NO_MEMORY = ErrorTable((Outcome.UNSUPPORTED, r"^ResourceExhaustedError:|OOM when allocating"))

EAGER = ErrorTable(
    NO_KERNEL,
    _NO_MEMORY,
    (Outcome.UNSUPPORTED, r"gradient registry has no entry|No gradient defined|bad_alloc"),
    _FAILED_CHECKS,
    (Outcome.FAULT, r"(?i)please (file|report) a bug"),
    # Some kernels refuse an index or a divisor with an InternalError.
    (Outcome.INVALID, r"outside of (bounds|the buffer)|only integer div and mod should have err"),
    (Outcome.FAULT, r"^InternalError:"),
    (Outcome.UNSUPPORTED, r"^UnimplementedError:"),
    COMMON_LIMITS,
)

# The graph executor has eager mode's kernels. If it lacks one, a rewrite wrongly asked for it.
GRAPH = ErrorTable(_NO_MEMORY, _FAILED_CHECKS)

_COMPILER_LIMITS = ErrorTable(
    _NO_MEMORY,
    COMMON_LIMITS,
    LIMIT_WORDS,
    (Outcome.UNSUPPORTED, r"(?i)only\b.*\b(support|implemented)"),
)

# Any other error comes from an op's shape function, which states what the op takes.
TRACING = ErrorTable(_COMPILER_LIMITS, _FAILED_CHECKS, (Outcome.UNSUPPORTED, r""))

# For a graph's code, which eager mode has run. Python that raises only once converted is a fault.
AUTOGRAPH = ErrorTable(
    _COMPILER_LIMITS,
    _FAILED_CHECKS,
    # A symbolic tensor can do less than an eager one, and shape functions ask more than kernels.
    (Outcome.UNSUPPORTED, r"(?i)tensor|dtype|shape|\brank\b|\bop\b"),
)

XLA = ErrorTable(
    _COMPILER_LIMITS,
    _FAILED_CHECKS,
    (Outcome.INVALID, r"^InternalError:"),
    # It cannot prove that an extent which is known only by its bound, `<=4`, equals another.
    (Outcome.UNSUPPORTED, r"\bcompatible\b.*<=\d"),
    # An error in XLA's own terms shows that an op's lowering built invalid HLO.
    (Outcome.INVALID, r"\b(pred|[sufc]\d+|bf16)\[|\b(PRED|[SUFC](8|16|32|64|128)|BF16)\b"),
    (Outcome.INVALID, r"\b(HLO|[Bb]inary op|XlaOp|[Ww]indow)\b"),
    # Any other is a lowering's check of its arguments, often stricter than the eager kernel's.
    (Outcome.UNSUPPORTED, r""),
)

TFLITE_CONVERTER = ErrorTable(
    _COMPILER_LIMITS,
    (Outcome.UNSUPPORTED, r"neither a custom op nor a flex op|failed to legalize"),
    # An op's definition lists the operands and attributes that it takes.
    (Outcome.UNSUPPORTED, r"(operand|result) #\d+ must be|op attribute '\w+' failed to satisfy"),
    (Outcome.UNSUPPORTED, r"failed to verify that|^\w+: 'tf\.\w+' op"),
    _FAILED_CHECKS,
)

TFLITE_INTERPRETER = ErrorTable(
    _COMPILER_LIMITS,
    # A kernel's own list of what it takes: types, ranks, and operands that must be constant.
    (Outcome.UNSUPPORTED, r": .*(?i:type)|NumDimensions\(\w+\) (<|>|!=|==)|spatial_dims_num"),
    (Outcome.UNSUPPORTED, r"IsConstant|IsPowerOfTwo|kMax|INT\d+_MAX|unresolved custom op"),
    # Some kernels refuse without a word, and then the message begins with their node.
    (Outcome.UNSUPPORTED, r"^\w+: Node number"),
    # A kernel's check of its operands' values. A reshape's are computed by the converter.
    (Outcome.UNSUPPORTED, r"kernels/(?!reshape)\w+\.cc:\d+ .*failed to invoke"),
    _FAILED_CHECKS,
)


def tidy(text: str) -> str:
    """Without the name of the function in which eager mode wraps every op."""
    return _WRAPPER.sub("", text)
