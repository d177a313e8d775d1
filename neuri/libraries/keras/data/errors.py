"""What the exceptions of Keras and its backends mean. See `neuri.stages.errors` for the tables."""

import re

from neuri.graph.outcome import Outcome
from neuri.libraries.tf.data.errors import NO_KERNEL
from neuri.libraries.torch.data.errors import ASSERTIONS
from neuri.stages.errors import COMMON_LIMITS, LIMIT_WORDS, ErrorTable

_DECORATION = re.compile(r"\x1b\[\d+m|\s*Arguments received by .*", re.DOTALL)

BACKENDS = ErrorTable(
    ASSERTIONS,
    (Outcome.FAULT, r"(?i)please report a bug|RET_CHECK failure|\bINTERNAL: "),
    NO_KERNEL,
    COMMON_LIMITS,
    LIMIT_WORDS,
    (Outcome.UNSUPPORTED, r"(?i)not (yet |currently )?implement|currently (only|supported)"),
    (Outcome.UNSUPPORTED, r"(?i)only .* (is|are) supported"),
    (Outcome.UNSUPPORTED, r"RESOURCE_EXHAUSTED"),
)

# Keras falls back to PyTorch's TorchScript exporter, which declines a call with this error.
ONNX_EXPORTER = ErrorTable((Outcome.UNSUPPORTED, r"^SymbolicValueError:"), BACKENDS)


def tidy(text: str) -> str:
    """On one line, without the terminal colours and the list of arguments that Keras adds."""
    return " ".join(_DECORATION.sub("", text).split())
