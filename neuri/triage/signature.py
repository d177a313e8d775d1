"""Names the cause of a fault, as far as its symptom and its reduced graph tell."""

import hashlib
import re
import textwrap

from neuri.graph.program import Program
from neuri.libraries.common.library import Library
from neuri.oracle import Kind, Verdict
from neuri.oracle.verdict import WRONG_RESULTS
from neuri.process import sanitizers
from neuri.stages.observation import Role
from neuri.text import public
from neuri.triage.cut import producers
from neuri.triage.finding import Fault, symptom_of
from neuri.triage.shared_causes import shared_cause

_PLUMBING = "plumbing"
_SOURCE_LINE = re.compile(r"(\w+\.(?:cpp|cc|cu|h))\"?:(\d+)")
# One template's assertion is repeated there for every operator.
_GENERATED = re.compile(r"/(Register[A-Z][A-Za-z]+)_\d+\.cpp")
# What varies between two reports of one error: dtypes, template and shape lists, paths, numbers.
_PARTICULARS = (
    (
        re.compile(
            r"\b(torch\.|c10::|at::)?(b?float|half|double|u?int|long|short|char|byte|bool|complex"
            r"(half|float|double)?)\w*|\b(pred|(bf|[sufci])(8|16|32|64|128))\b",
            re.IGNORECASE,
        ),
        "T",
    ),
    # A message may lack the space before a dtype.
    (re.compile(r"(?<=[a-z])(Complex)?(BFloat16|Float|Half|Double|Int|Long|Short|Bool)$"), "T"),
    (re.compile(r"/[\w/.+-]+|0x[0-9a-f]+|-?\d+(\.\d*)?(e[+-]?\d+)?|\b(inf|nan)\b"), "N"),
    (re.compile(r"<.*>|\[.*\]|\(.*\)|\{.*\}"), "_"),
)
# Errors that say that tracing lacks a feature, whichever function happens to meet the lack.
_RAISED_FOR_MANY = re.compile(r"with symbolic sizes|Pending unbacked symbols")
# A check that several operators share begins with the name of the one that called it.
_CALLER = re.compile(r"^ [a-z_]+(\(\))?: (?=.{20})")
_NEIGHBOURING_LINES = range(-2, 3)
_MESSAGE_LENGTH = 90
_TITLE_LENGTH, _TITLE_APIS = 140, 4


def clue(verdict: Verdict) -> str | None:
    """What a verdict says of its cause before any reduction. Only a vote's names a wrong step."""
    if (blame := verdict.blame) and verdict.kind in WRONG_RESULTS:
        return f"{blame.who} {blame.phase} {symptom_of(verdict)}: {blame.api}"
    said = _said(verdict)
    return f"{blame.who} {said}" if blame and said else said


def _said(verdict: Verdict) -> str | None:
    if verdict.kind is Kind.ASSERTION and (file := _GENERATED.search(verdict.message)):
        return f"{verdict.kind} in {file[1]}"
    if verdict.kind is Kind.ASSERTION and (line := _SOURCE_LINE.search(verdict.message)):
        return f"{verdict.kind} at {line[1]}:{line[2]}"
    if verdict.kind is Kind.ASSERTION:
        return f"{verdict.kind}: {_general(verdict.message)}"
    if verdict.kind is Kind.EXCEPTION:
        message = _general(verdict.message)
        place = "" if _RAISED_FOR_MANY.search(message) else f" in {verdict.origin}"
        return f"{verdict.kind}{place}: {message}"
    # An abort is the allocator noticing, far from the cause, that the heap is corrupt.
    if verdict.kind is Kind.CRASH and verdict.origin and "SIGABRT" not in verdict.message:
        return f"{verdict.kind} in {verdict.origin}"
    return None


def kindred_clues(verdict: Verdict) -> list[str]:
    """Its clue, and those of the assertions beside it, which guard the same unchecked call."""
    own = clue(verdict)
    if own and (found := re.fullmatch(rf"({Kind.ASSERTION} at .*):(\d+)", own)):
        return [f"{found[1]}:{int(found[2]) + step}" for step in _NEIGHBOURING_LINES]
    return [own] if own else []


def _general(message: str) -> str:
    kind, _, text = message.partition("\n")[0].partition(":")
    text = _CALLER.sub(" ", text)
    for pattern, replacement in _PARTICULARS:
        text = pattern.sub(replacement, text)
    return f"{kind}:{text}"[:_MESSAGE_LENGTH]


def same_fault(first: Verdict, second: Verdict) -> bool:
    if not second.fault or symptom_of(first) != symptom_of(second):
        return False
    if first.blame and second.blame:
        if (first.blame.voters, first.blame.phase) != (second.blame.voters, second.blame.phase):
            return False
        if first.kind in WRONG_RESULTS:
            return True  # Reduction may put a plainer layer in the blamed one's place.
    # Where corrupt memory is noticed changes with every size.
    return first.kind is Kind.CRASH or clue(first) == clue(second)


def signature(fault: Fault, library: Library) -> str:
    """By the first that is known: a step or argument, a shared cause, the error, the operators."""
    name, verdict = fault.graph.library, fault.verdict
    if step := blamed_step(verdict, library):
        return f"{name} {fault.stage} {step}"
    if as_if := fault.as_if:
        argument = f"{library.operator(as_if.api)}'s {as_if.kind}"
        unusual = suspects(fault.graph.program(), library) or ["arithmetic"]
        return f"{name} {fault.stage} overlooks {argument}: {unusual[-1]}"
    stack = clue(verdict) if sanitizers.is_report(verdict.message) else None
    if not stack and (shared := shared_cause(fault)):
        return f"{name} {fault.stage} {shared}"
    if stack or fault.kind in (Kind.ASSERTION, Kind.EXCEPTION):
        return f"{name} {clue(verdict)}"
    shown, cause = symptom_of(verdict), _cause(fault.graph.program(), library)
    families = set(map(library.family, fault.graph.apis))
    if fault.kind is Kind.ALIASING and "arithmetic" in families and None not in families:
        cause = "arithmetic"  # One pass drops all that does nothing, be it in place or not.
    if fault.kind in WRONG_RESULTS and cause.endswith("grad"):  # The op that a gradient calls.
        shown, cause = "wrong-gradient", cause.removesuffix("grad")
    return f"{name} {fault.stage} {shown}: {cause}"


def blamed_step(verdict: Verdict, library: Library) -> str | None:
    """The end of the signature of a wrong result that a vote has pinned on one step."""
    if verdict.blame is None or verdict.kind not in WRONG_RESULTS:
        return None
    what = "dtype" if verdict.kind is Kind.DTYPE else "result"
    return f"{verdict.blame.phase} {what}: {library.operator(verdict.blame.api)}"


def suspects(program: Program, library: Library) -> list[str]:
    """The operators that are unusual enough to be the cause."""
    return [library.operator(n.api) for n in program.nodes if library.family(n.api) is None]


def _cause(program: Program, library: Library) -> str:
    if unusual := suspects(program, library):
        return unusual[-1]
    if program.modes:
        return f"under {program.modes[-1].name}"
    # Any other operators of the same families would do as well, as the fault is in their fusion.
    families = {library.family(node.api) or "" for node in program.nodes}
    if "write" in families:
        return "write"
    if len(program.nodes) == 1:
        return library.operator(program.nodes[0].api)
    whole = all(not re.search("float|complex", each.type.dtype) for each in program.sources)
    return " ".join([*(["integer"] if whole else []), *sorted(families - {_PLUMBING} or families)])


def identifier(signature: str) -> str:
    return hashlib.sha256(signature.encode()).hexdigest()[:10]


def first_wrong_node(fault: Fault, library: Library) -> str:
    """Its API. In a reduced graph, no earlier node is wrong without it."""
    if fault.verdict.blame and fault.verdict.blame.api:
        return fault.verdict.blame.api
    program, place = fault.graph.program(), fault.verdict.place
    if fault.kind in WRONG_RESULTS and place and place.role is Role.OUTPUT:
        returned = program.returns[place.number : place.number + 1]
        if returned and (node := producers(program)[returned[0]]) is not None:
            return program.nodes[node].api
    apis = [node.api for node in program.nodes]
    ranked = sorted(apis, key=lambda api: _rank(api, library))
    return ranked[-1] if ranked else ""


def _rank(api: str, library: Library) -> int:
    return {None: 2, _PLUMBING: 0}.get(library.family(api), 1)


def title(fault: Fault, library: Library) -> str:
    blame = fault.verdict.blame
    apis = [blame.api] if blame and blame.api else fault.graph.apis
    # Of many, the unusual ones say the most.
    telling = sorted(dict.fromkeys(apis), key=lambda api: _rank(api, library))[-_TITLE_APIS:]
    names = dict.fromkeys(api.rpartition(".")[2] for api in apis if api in telling)
    operators = " + ".join(names) or "an empty model"
    modes = [mode.name for mode in fault.graph.program().modes]
    operators += f" under {' of '.join(modes)}" if modes else ""
    verdict = fault.verdict
    what = {
        "wrong-value": "wrong values",
        "wrong-gradient": "wrong gradient",
        "wrong-dtype": "wrong dtype",
        "wrong-shape": "wrong shape",
        "aliasing": "wrong aliasing",
        "memory": "runs out of memory",
        "internal-assertion": _said(verdict),
    }.get(symptom_of(verdict)) or verdict.message.partition("\n")[0]
    if fault.as_if:
        what += f", as if {fault.as_if.api.rpartition('.')[2]} had another argument"
    plainest = fault.pipeline is None or fault.pipeline.variant in ("default", "")
    where = (
        fault.stage
        if plainest or fault.pipeline is None
        else f"{fault.stage}, {fault.pipeline.variant}"
    )
    if blame:
        where = ", ".join(filter(None, (blame.who, blame.phase)))
    return textwrap.shorten(
        public(f"[{where}] {operators}: {what}"), _TITLE_LENGTH, placeholder=" ..."
    )
