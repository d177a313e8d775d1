"""Verdicts on workers that died, and on assertions that the eager loop met."""

import math
import os
import re
from itertools import takewhile

from neuri import gpu
from neuri.graph import Graph
from neuri.graph.outcome import Outcome, Result
from neuri.graph.program import Program
from neuri.graph.uses import arguments_of, leaves
from neuri.oracle.verdict import STUCK, Kind, Verdict
from neuri.process import Death, DeathKind, sanitizers

HUGE_ARGUMENT = "follows from a huge argument"
KILLED = "killed from outside, most likely for want of memory"

# With numbers and tensors below these sizes, no sound algorithm needs seconds or gigabytes.
_HUGE_NUMBER = 256
_HUGE_ELEMENTS = 100_000
# A step, a scale or a tolerance so small asks for as much work as a huge count does.
_TINY_NUMBER = 1e-3
# Frames of these files say how a process died, and not why.
_RUNTIME_FILES = ("libc.", "libc-", "libstdc++", "libgcc", "libpthread", "ld-", "_crash")
# The last words of a process that fails a CHECK of glog or Abseil: its file, line and message.
_FATAL_LOG = re.compile(r"^(?:F\d{4} .*? |\S+ \S+: F )(?:\S*/)?(\w+\.\w+:\d+)\] (.*)", re.MULTILINE)
FAILED_CHECK = "failed CHECK at"
# Functions that check or copy on behalf of the kernel that passed them bad arguments.
_GO_BETWEENS = re.compile(
    r"absl::|LogMessage|CheckOp|tensorflow::(Tensor|TensorShape\w*|PartialTensorShape)\b|"
    r"RuntimeShape::"
)
# How GCC and clang say that their compiler process was killed.
_KILLED_COMPILER = re.compile(r"Killed signal terminated program|execute command: Killed")
_CHECK_LENGTH = 200
_WRAPPERS = ("std::", "c10::impl::", "c10::function_ref")
_STACK_DEPTH = 3


def death_verdict(death: Death, variant: str = "") -> Verdict:
    if death.kind is DeathKind.KILLED:
        return killed_verdict(variant)
    if death.kind is DeathKind.EXIT and (error := gpu.lost_context(death.stderr)):
        return Verdict(Outcome.FAULT, Kind.CRASH, f"crash on the GPU ({error})", variant)
    if death.kind is DeathKind.CRASH and (report := sanitizers.read_report(death.stderr)):
        return _sanitizer_verdict(report, death, variant)
    kinds = {DeathKind.HANG: Kind.HANG, DeathKind.MEMORY: Kind.MEMORY}
    kind = kinds.get(death.kind, Kind.CRASH)
    frames = [
        frame.function
        for frame in death.native_stack
        if frame.function and not os.path.basename(frame.file).startswith(_RUNTIME_FILES)
    ]
    frames = [each for each in frames if not _GO_BETWEENS.search(_bare(each))]
    # A hang has no origin, since its stack shows a random place in its loop.
    origin = frames[0] if frames and kind is Kind.CRASH else ""
    message = str(death)
    if death.signal == "SIGABRT" and (checks := _FATAL_LOG.findall(death.stderr)):
        line, text = checks[-1]
        message = f"{FAILED_CHECK} {line}: {text.removeprefix('Check failed: ')[:_CHECK_LENGTH]}"
        origin = _bare(origin)
    return Verdict(Outcome.FAULT, kind, message, variant, origin=origin)


def killed_verdict(variant: str = "") -> Verdict:
    """Neither a fault nor a pass: the run did not end, and the library is not to blame."""
    return Verdict(Outcome.INVALID, message=f"its process was {KILLED}", variant=variant)


def tells_of_kill(message: str) -> bool:
    """Whether a build failed because the C++ compiler was killed."""
    return bool(_KILLED_COMPILER.search(message))


def _sanitizer_verdict(report: sanitizers.Report, death: Death, variant: str) -> Verdict:
    """Its origin is the top of the stack, since a sanitizer stops at the very instruction."""
    if report.out_of_memory:
        return Verdict(Outcome.FAULT, Kind.MEMORY, report.headline, variant)
    runtime = _RUNTIME_FILES + sanitizers.RUNTIME_FILES
    frames = [f for f in death.native_stack if not os.path.basename(f.file).startswith(runtime)]
    # Further out, the stack tells how the operator was called, and not which code is wrong.
    inner = takewhile(lambda frame: frame.file == frames[0].file, frames)
    names = [name for frame in inner if not (name := _bare(str(frame))).startswith(_WRAPPERS)]
    origin = report.place or " < ".join([*dict.fromkeys(names)][:_STACK_DEPTH])
    return Verdict(Outcome.FAULT, Kind.CRASH, report.headline, variant, origin=origin)


def _bare(function: str) -> str:
    """Its qualified name, without the types that vary from one dtype's kernel to another's."""
    name = function.replace("(anonymous namespace)::", "")
    while (shorter := re.sub(r"<[^<>]*>", "", name)) != name:
        name = shorter
    return name.partition("(")[0].rpartition(" ")[2]


def eager_verdict(event: Death | Result) -> Verdict:
    """The verdict on a plain eager run that died, or whose outcome is FAULT."""
    if isinstance(event, Death):
        return death_verdict(event)
    return Verdict(Outcome.FAULT, Kind.ASSERTION, event.message)


def is_excused(verdict: Verdict, graph: Graph) -> bool:
    """Whether this is a hang or a huge allocation that may be just what the graph asked for."""
    if verdict.kind not in STUCK:
        return False
    program = graph.program()
    return graph.elements > _HUGE_ELEMENTS or any(
        not math.isfinite(size) or size >= _HUGE_NUMBER or 0 < size < _TINY_NUMBER
        for size in map(abs, _numbers(program))
    )


def _numbers(program: Program) -> list[complex]:
    found = [each for node in program.nodes for each in arguments_of(node)]
    for source in program.sources:
        found += leaves((source.recipe.args, source.type.shape))
        if source.recipe.name == "special":
            found.append(math.inf)  # This recipe gives the dtype's largest values.
    return [each for each in found if isinstance(each, int | float | complex)]
