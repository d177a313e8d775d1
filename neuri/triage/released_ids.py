"""The ids that earlier releases gave to whole classes of faults, so that suppressions still match.

Nothing else uses them: no finding gets such an id, and no two faults are merged by one.
"""

import re

from neuri.triage.finding import Fault, symptom_of
from neuri.triage.identity import identifier

# The end of a signature, and patterns that its faults' symptom, message and graph all had.
_CLASSES = {
    "complex numbers": (r"^wrong-gradient|Grad\(", r": complex"),
    "a 16-bit result left in float32": (r"^wrong-", r" is float32\[.* b?float16\["),
    "an open axis folded away": (r"^wrong-\w+ dynamic", r" is \w+\[(\d+, )*0\b"),
    "the counter of a loop": (r"^wrong-value \w+ output [1-9]", r"\nunder \w*(loop|scan)"),
    "one result as two operands": (r"^(wrong-|aliasing)", r"[(=\[ ](v\d+)\b.*\b\1\b.*\nreturn"),
    "out= of another layout": (r"^internal-assertion", r"\bout=", r"layout\("),
    "out= with symbolic extents": (r"with symbolic sizes|only concrete integers", r"\bout="),
    "out= with other strides": (r"SIGABRT", r"\bout=", r"strides\("),
    "a lazy layer under a mode": (r"^crash", r"\.Lazy", r"\nunder "),
    "a data-dependent extent taken for its bound": (r"^exception", r"[\[,]<=\d+[\],]"),
    **{
        f"SAME padding, and a stride past a window of rank {rank}": (
            r"^wrong-",
            r"""padding=["']SAME""",
            rf"ksize=[\[(]\d+(, \d+){{{rank - 1}}}[\])]",
        )
        for rank in (4, 5)
    },
}


def released_ids(fault: Fault) -> list[str]:
    symptom, graph = symptom_of(fault.verdict), fault.graph
    text = f"{symptom} {fault.variant} {fault.verdict.message}\n{graph.text()}"
    ends = [end for end, needed in _CLASSES.items() if all(re.search(x, text) for x in needed)]
    if len(modes := sorted(mode.name for mode in graph.program().modes)) > 1:
        ends.append(f"under {' and '.join(modes)}")
    return [
        identifier(
            f"{graph.library} {fault.stage} "
            f"{'wrong-gradient' if end == 'complex numbers' else symptom}: {end}"
        )
        for end in ends
    ]
