"""The combinations of the C++ kernels that Inductor emits."""

import re
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Any

_FORMS = {
    "vector": r"Vectorized<",
    "wide vector": r"VectorizedN<",
    "mask": r"VecMask<",
    "tail": r"C10_UNLIKELY\(",
    "scalar tail": r"_tail = ",
    "tile": r"transpose_mxn",
    "gather": r"tmpbuf",
    "reduction": r"tmp_acc",
    "Welford": r"Welford<",
    "cascade": r"CascadeSumHelper",
    "arg-reduction": r"IndexValue",
    "local buffer": r"local_buffer_data",
    "atomic": r"atomic_add",
    "parallel": r"#pragma omp (?:parallel|for)",
    "collapsed": r"collapse\(",
    "parallel reduction": r"_local\b",
    "symbolic": r"\bks0\b",
    "in place": r"in_out_ptr",
    "checked index": r"TORCH_CHECK\(",
    "divided index": r"div_floor_integer",
}
_POINTER = re.compile(r"([\w:]+)\*\s+(?:in_|out_|in_out_)ptr")


def emitted(source: str, nodes: Iterable[Any]) -> Iterator[str]:
    """Each form of loop with each other form, dtype and operator; and what was fused with what."""
    forms = [name for name, pattern in _FORMS.items() if re.search(pattern, source)] or ["scalar"]
    yield from (f"kernel {first} with {second}" for first, second in combinations(forms, 2))
    buffers = [part.node for each in nodes for part in each.get_nodes() if part.node is not None]
    operators = {
        str(origin.target)
        for buffer in buffers
        for origin in buffer.get_origins()
        if origin.op == "call_function" and hasattr(origin.target, "overloadpacket")
    }
    for form in forms:
        yield from (f"kernel {form} of {each}" for each in {*operators, *_POINTER.findall(source)})
    kinds = sorted({_kind(buffer) for buffer in buffers})
    yield from (f"kernel joins {first} and {second}" for first, second in combinations(kinds, 2))


def _kind(buffer: Any) -> str:
    """Such as `Reduction sum`. A template has no loops of its own."""
    loops = getattr(buffer, "data", buffer)
    return f"{type(loops).__name__} {getattr(loops, 'reduction_type', '')}"
