"""Names faults. The more is known of a fault, the better its name.

| Known of it       | Named by            | Compared by          | To                             |
|-------------------|---------------------|----------------------|--------------------------------|
| Its verdict       | `crash_signature`   | `same_fault`         | keep a reduction on one fault  |
| Its whole graph   | `suspect_signature` | `known.Known`        | spare a suspect its triage     |
| Its reduced graph | `signature`         | `duplicates.Matcher` | make one finding of each cause |

A finding's id is a hash of its signature, and campaigns store all three kinds of signature. So no
change here may alter their text.
"""

import hashlib
import re
from functools import lru_cache

from neuri.graph import Graph
from neuri.graph.program import Program
from neuri.libraries.common.library import Library
from neuri.oracle import Kind, Verdict
from neuri.oracle.verdict import WRONG_RESULTS
from neuri.process import sanitizers
from neuri.triage import code_features
from neuri.triage.circumstances import circumstances
from neuri.triage.finding import Fault, Suspect, symptom_of

PLUMBING = "plumbing"
# One fault can show as any of these, depending on the arguments.
WRONG_OUTPUT = frozenset({Kind.VALUE, Kind.SHAPE, Kind.DTYPE})
# The origin of an error that the model's own code raised, with no compiler at work beneath it.
_CALLS_THE_MODEL = re.compile(r"^$|_dynamo/eval_frame\.py")
_SOURCE_LINE = re.compile(r"(\w+\.(?:cpp|cc|cu|h))\"?:(\d+)")
# In these generated files, one template's assertion is repeated for every operator.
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
# One check words its error by the sizes that it meets. These match the text of crash signatures.
_SIZE = r"(?:sN+|[NT_])"  # `_general` takes the symbol `s32` for a dtype.
_WORDINGS = (
    (re.compile(rf"\b(?:{_SIZE}(?:(?:\*\*?| [-+] ){_SIZE})+|sN+)\b"), "N"),
    (re.compile(r": (The size of tensor a |output with shape ).*"), ": shapes do not broadcast"),
    (
        re.compile(r": Dimension (out of range|specified as N but tensor has no).*"),
        ": no such axis",
    ),
)
_NEIGHBOURING_LINES = range(-2, 3)
_MESSAGE_LENGTH = 90
# The variants of the eager targets whose faults had ids before signatures named a relation.
_UNNAMED_VARIANTS = {"", "default", "scalar", "contiguous", "out-of-place", "precision"}


def crash_signature(verdict: Verdict) -> str | None:
    """Such as `internal-assertion at Loops.h:311`. A wrong result has one only from a vote."""
    if (blame := verdict.blame) and verdict.kind in WRONG_RESULTS:
        return f"{blame.who} {blame.phase} {symptom_of(verdict)}: {blame.api}"
    site = error_site(verdict)
    return f"{blame.who} {site}" if blame and site else site


def error_site(verdict: Verdict) -> str | None:
    """The source line, function or message of an error, without what varies from case to case."""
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
    if verdict.kind is Kind.CRASH and (origin := telling_origin(verdict)):
        return f"{verdict.kind} in {origin}"
    return None


def telling_origin(verdict: Verdict) -> str:
    """Empty for an abort: the allocator noticing, far from the cause, that the heap is corrupt."""
    return "" if "SIGABRT" in verdict.message else verdict.origin


@lru_cache(maxsize=4096)
def failed_check(crash: str) -> str:
    """A crash signature without the wording that sizes decide, such as `sN**N` for `sN*sN`.

    The rest of the message stays, as a function that runs a whole graph raises for many faults.
    """
    for wording, replacement in _WORDINGS:
        crash = wording.sub(replacement, crash)
    return crash


def same_fault(first: Verdict, second: Verdict) -> bool:
    if not second.fault or symptom_of(first) != symptom_of(second):
        return False
    if first.blame and second.blame:
        if (first.blame.voters, first.blame.phase) != (second.blame.voters, second.blame.phase):
            return False
        if first.kind in WRONG_RESULTS:
            return True  # Reduction may put a plainer layer in the blamed one's place.
    # Where corrupt memory is noticed changes with every size, and where the stack ends with every
    # caller.
    overflows = all(each.message.startswith("RecursionError") for each in (first, second))
    is_anywhere = first.kind is Kind.CRASH or overflows
    return is_anywhere or crash_signature(first) == crash_signature(second)


def is_named_by_code(verdict: Verdict) -> bool:
    """Whether a fault in code has no site to name it. A wrong value may end in a `KeyError`."""
    by_the_model = verdict.kind is Kind.EXCEPTION and _CALLS_THE_MODEL.search(verdict.origin)
    return bool(by_the_model) or crash_signature(verdict) is None


def same_fault_in_code(first: Verdict, second: Verdict) -> bool:
    if second.fault and {symptom_of(first), symptom_of(second)} <= WRONG_OUTPUT:
        return True
    return same_fault(first, second)


def suspect_signature(suspect: Suspect, library: Library) -> str:
    """A campaign keeps one suspect of each signature waiting."""
    verdict, apis = suspect.verdict, " ".join(sorted(set(suspect.graph.apis)))
    about = crash_signature(verdict) or f"{symptom_of(verdict)} of {apis}"
    if suspect.graph.has_code and is_named_by_code(verdict):
        about = f"{symptom_of(verdict)} of {_code(suspect.graph, library)}"
    elif crash_signature(verdict) is None:
        about += needing(suspect.graph.program())
    return f"{suspect.target}{_relation(suspect.target, verdict.variant)} {about}"


def signature(fault: Fault, library: Library) -> str:
    """Names the cause of a reduced fault, as in `torch inductor wrong-gradient: avgpool`.

    The first of these that is known decides: the step that a vote blames, an overlooked argument,
    the crash signature, and the operators.
    """
    name, verdict = fault.graph.library, fault.verdict
    if step := blamed_step(verdict, library):
        return f"{name} {fault.stage} {step}"
    if fault.graph.has_code and is_named_by_code(verdict):
        shown = "wrong-result" if symptom_of(verdict) in WRONG_OUTPUT else symptom_of(verdict)
        return f"{name} {fault.stage} {shown}: {_code(fault.graph, library)}"
    if as_if := fault.as_if:
        argument = f"{library.operator(as_if.api)}'s {as_if.kind}"
        unusual = unusual_operators(fault.graph.program(), library) or ["arithmetic"]
        return f"{name} {fault.stage} overlooks {argument}: {unusual[-1]}"
    stack = crash_signature(verdict) if sanitizers.is_report(verdict.message) else None
    if stack or fault.graph.has_code or fault.kind in (Kind.ASSERTION, Kind.EXCEPTION):
        return f"{name} {crash_signature(verdict)}"
    shown, cause = symptom_of(verdict), _blamed_operators(fault.graph.program(), library)
    if verdict.culprit and any(node.layer for node in fault.graph.program().nodes):
        cause = library.operator(verdict.culprit)  # Many layers call one faulty function.
    families = set(map(library.family, fault.graph.apis))
    if fault.kind is Kind.ALIASING and "arithmetic" in families and None not in families:
        cause = "arithmetic"  # One pass drops all that does nothing, such as `x * 1` or `x += 0`.
    if fault.kind in WRONG_RESULTS and cause.endswith("grad"):  # `EluGrad` is `Elu`'s gradient.
        shown, cause = "wrong-gradient", cause.removesuffix("grad")
    cause += needing(fault.graph.program()) if fault.kind in WRONG_RESULTS else ""
    return f"{name} {fault.stage}{_relation(fault.target, fault.variant)} {shown}: {cause}"


def _code(graph: Graph, library: Library) -> str:
    return f"code with {', '.join(code_features.naming(code_features.features(graph, library)))}"


def needing(program: Program) -> str:
    """Such as ` with a changed dtype`. It is empty for a plain call."""
    found = circumstances(program)
    return f" with {' and '.join(sorted(found))}" if found else ""


def _relation(target: str, variant: str) -> str:
    return f" {variant}" if target.endswith(".eager") and variant not in _UNNAMED_VARIANTS else ""


def identifier(signature: str) -> str:
    return hashlib.sha256(signature.encode()).hexdigest()[:10]


def neighbouring_signatures(verdict: Verdict) -> list[str]:
    """Its crash signature, and those of the assertions beside it, which guard the same call."""
    own = crash_signature(verdict)
    if own and (found := re.fullmatch(rf"({Kind.ASSERTION} at .*):(\d+)", own)):
        return [f"{found[1]}:{int(found[2]) + step}" for step in _NEIGHBOURING_LINES]
    return [own] if own else []


def _general(message: str) -> str:
    kind, _, text = message.partition("\n")[0].partition(":")
    text = _CALLER.sub(" ", text)
    for particular, replacement in _PARTICULARS:
        text = particular.sub(replacement, text)
    return f"{kind}:{text}"[:_MESSAGE_LENGTH]


def blamed_step(verdict: Verdict, library: Library) -> str | None:
    """For a wrong result that a vote has pinned on one step, such as `backward result: dense`."""
    if verdict.blame is None or verdict.kind not in WRONG_RESULTS:
        return None
    what = "dtype" if verdict.kind is Kind.DTYPE else "result"
    return f"{verdict.blame.phase} {what}: {library.operator(verdict.blame.api)}"


def unusual_operators(program: Program, library: Library) -> list[str]:
    """Those of no common family, such as arithmetic. They are the likeliest cause."""
    return [library.operator(n.api) for n in program.nodes if library.family(n.api) is None]


def _blamed_operators(program: Program, library: Library) -> str:
    if unusual := unusual_operators(program, library):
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
    return " ".join([*(["integer"] if whole else []), *sorted(families - {PLUMBING} or families)])
