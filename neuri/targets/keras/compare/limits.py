"""Refusals by which one backend declares a limit, though their words do not say `unsupported`."""

import re

_DECLARED = re.compile(
    r"not (yet |currently )?(support|implement)"
    r"|currently (only|supported)|only .* (is|are) supported"
    r"|not in the list of allowed values|InvalidCxxCompiler",
    re.IGNORECASE,
)


def is_declared(message: str) -> bool:
    return _DECLARED.search(message) is not None
