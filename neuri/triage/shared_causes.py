"""Mistakes that show through many operators, as a reduced graph reveals them."""

import re
from collections.abc import Callable
from operator import gt

from neuri.graph.program import Program
from neuri.graph.uses import inputs_of, tensors_in
from neuri.libraries.common import control
from neuri.oracle import Kind
from neuri.oracle.verdict import WRONG_RESULTS
from neuri.stages.observation import Role
from neuri.triage.finding import Fault, symptom_of

_LEFT_WIDE = re.compile(r" is float32\[.* b?float16\[")
_SYMBOLIC = re.compile(r"with symbolic sizes|only concrete integers")
_BOUNDED = re.compile(r"[\[,]<=\d+[\],]")
_CAME_OUT_EMPTY = re.compile(r" is \w+\[(\d+, )*0\b")


def shared_cause(fault: Fault) -> str | None:
    """The symptom and the cause, as a signature ends."""
    program = fault.graph.program()
    if fault.kind not in WRONG_RESULTS:
        rules = _OF_FAILURES
    elif fault.stage == "eager":
        return None
    elif _is_complex_gradient(fault, program):
        return "wrong-gradient: complex numbers"
    else:
        rules = _OF_COMPILERS
    cause = next(filter(None, (rule(fault, program) for rule in rules)), None)
    return cause and f"{symptom_of(fault.verdict)}: {cause}"


def _is_complex_gradient(fault: Fault, program: Program) -> bool:
    """A compiler's conjugates, in a backward pass or in the operators that one would call."""
    sources = program.sources
    if symptom_of(fault.verdict) == "wrong-gradient":
        sources = tuple(source for source in sources if source.grad)
    elif not any(api.endswith("Grad") for api in fault.graph.apis):
        return False
    return any("complex" in source.type.dtype for source in sources)


def _left_wide(fault: Fault, _: Program) -> str | None:
    """Decompositions compute in float32, and one pass is to narrow all of their results again."""
    is_so = fault.kind is Kind.DTYPE and _LEFT_WIDE.search(fault.verdict.message)
    return "a 16-bit result left in float32" if is_so else None


def _open_axis_folded(fault: Fault, _: Program) -> str | None:
    """A constant cannot have an unknown extent, so whatever is folded into one comes out empty."""
    is_open = fault.pipeline and fault.pipeline.variant == "dynamic"
    is_so = is_open and fault.kind is Kind.SHAPE and _CAME_OUT_EMPTY.search(fault.verdict.message)
    return "an open axis folded away" if is_so else None


def _loop_counter(fault: Fault, program: Program) -> str | None:
    """It comes after the model's own results, and depends on nothing in the loop's body."""
    place = fault.verdict.place
    is_so = place and place.role is Role.OUTPUT and place.number >= len(program.returns)
    only_loops = program.modes and all(mode.name in control.NAMES for mode in program.modes)
    return "the counter of a loop" if is_so and only_loops else None


def _stride_past_the_window(_: Fault, program: Program) -> str | None:
    """SAME padding then comes out negative, in one routine for all the windowed ops of a rank."""
    for node in program.nodes:
        steps, window = node.kwargs.get("strides"), node.kwargs.get("ksize")
        if (
            node.kwargs.get("padding") == "SAME"
            and steps
            and window
            and any(map(gt, steps, window))
        ):
            return f"SAME padding, and a stride past a window of rank {len(window)}"
    return None


def _bounded_extent(fault: Fault, _: Program) -> str | None:
    """XLA passes its bound on for the extent, to each op that has no rule for it."""
    is_so = fault.kind is Kind.EXCEPTION and _BOUNDED.search(fault.verdict.message)
    return "a data-dependent extent taken for its bound" if is_so else None


def _reused(_: Fault, program: Program) -> str | None:
    """The result of one node, reused in place by the next although that still reads it."""
    reads = inputs_of(program.nodes[-1]) if program.nodes else []
    is_so = any(reads.count(tensor) > 1 and tensor >= len(program.sources) for tensor in reads)
    return "one result as two operands" if is_so else None


def _odd_out(fault: Fault, program: Program) -> str | None:
    """Many operators share the code that takes `out=`, or the habit of not checking it."""
    outs = {each for node in program.nodes for each in tensors_in(node.kwargs.get("out"))}
    if outs and fault.kind is Kind.ASSERTION and len({s.layout for s in program.sources}) > 1:
        return "out= of another layout"
    if outs and _SYMBOLIC.search(fault.verdict.message):
        return "out= with symbolic extents"
    is_strided = any(source.strides for at, source in enumerate(program.sources) if at in outs)
    return "out= with other strides" if is_strided and "SIGABRT" in fault.verdict.message else None


def _under_modes(fault: Fault, program: Program) -> str | None:
    """It takes two modes, or a layer that makes its weights under one, and any of many calls."""
    if fault.kind in (Kind.CRASH, Kind.ASSERTION) and len(program.modes) > 1:
        return f"under {' and '.join(sorted(mode.name for mode in program.modes))}"
    is_lazy = fault.kind is Kind.CRASH and any("Lazy" in api for api in fault.graph.apis)
    return "a lazy layer under a mode" if is_lazy and program.modes else None


_Rules = tuple[Callable[[Fault, Program], str | None], ...]
_OF_COMPILERS: _Rules = (
    _left_wide,
    _open_axis_folded,
    _loop_counter,
    _stride_past_the_window,
    _reused,
)
_OF_FAILURES: _Rules = (_odd_out, _under_modes, _bounded_extent)
