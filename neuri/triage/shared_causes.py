"""Mistakes that show through many operators, as a reduced graph reveals them.

These can show in any library. `Library.shared_cause` knows those of one library alone.
"""

import re

from neuri.graph.program import Program
from neuri.graph.uses import inputs_of
from neuri.libraries.common import control
from neuri.libraries.common.library import Library
from neuri.oracle import Kind
from neuri.oracle.verdict import WRONG_RESULTS
from neuri.stages.observation import Role
from neuri.triage.finding import Fault, symptom_of

_LEFT_WIDE = re.compile(r" is float32\[.* b?float16\[")
_CAME_OUT_EMPTY = re.compile(r" is \w+\[(\d+, )*0\b")


def shared_cause(fault: Fault, library: Library) -> str | None:
    """The end of the fault's signature, such as `wrong-shape: an open axis folded away`."""
    program = fault.graph.program()
    own = library.shared_cause(program, fault.kind, fault.verdict.message)
    if fault.kind not in WRONG_RESULTS:
        cause = own or _under_modes(fault, program)
    elif fault.stage == "eager":
        return None
    elif _is_complex_gradient(fault, program):
        return "wrong-gradient: complex numbers"
    else:
        cause = _left_wide(fault) or _open_axis_folded(fault) or _loop_counter(fault, program)
        cause = cause or own or _reused(program)
    return cause and f"{symptom_of(fault.verdict)}: {cause}"


def _is_complex_gradient(fault: Fault, program: Program) -> bool:
    """A compiler may drop a conjugate, in a backward pass or in an op such as `TanhGrad`."""
    sources = program.sources
    if symptom_of(fault.verdict) == "wrong-gradient":
        sources = tuple(source for source in sources if source.grad)
    elif not any(api.endswith("Grad") for api in fault.graph.apis):
        return False
    return any("complex" in source.type.dtype for source in sources)


def _left_wide(fault: Fault) -> str | None:
    """Decompositions compute in float32, and one pass must narrow all of their results again."""
    is_so = fault.kind is Kind.DTYPE and _LEFT_WIDE.search(fault.verdict.message)
    return "a 16-bit result left in float32" if is_so else None


def _open_axis_folded(fault: Fault) -> str | None:
    """A constant cannot have an unknown extent, so whatever is folded into one comes out empty."""
    is_open = fault.pipeline and fault.pipeline.variant == "dynamic"
    is_so = is_open and fault.kind is Kind.SHAPE and _CAME_OUT_EMPTY.search(fault.verdict.message)
    return "an open axis folded away" if is_so else None


def _loop_counter(fault: Fault, program: Program) -> str | None:
    """A loop's counter follows the model's own results, and depends on nothing in its body."""
    place = fault.verdict.place
    is_so = place and place.role is Role.OUTPUT and place.number >= len(program.returns)
    only_loops = program.modes and all(mode.name in control.NAMES for mode in program.modes)
    return "the counter of a loop" if is_so and only_loops else None


def _reused(program: Program) -> str | None:
    """The last node overwrites one operand in place, while it still reads it as another."""
    reads = inputs_of(program.nodes[-1]) if program.nodes else []
    is_so = any(reads.count(tensor) > 1 and tensor >= len(program.sources) for tensor in reads)
    return "one result as two operands" if is_so else None


def _under_modes(fault: Fault, program: Program) -> str | None:
    """Two modes, such as `jvp` and `vmap`, can clash whatever calls run under them."""
    is_so = fault.kind in (Kind.CRASH, Kind.ASSERTION) and len(program.modes) > 1
    return f"under {' and '.join(sorted(mode.name for mode in program.modes))}" if is_so else None
