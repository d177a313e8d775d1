"""Writes a fault's script, and runs it to see that it shows the fault."""

import re
import signal
from collections.abc import Iterator
from pathlib import Path

from neuri import gpu
from neuri.graph import Graph
from neuri.libraries.common.library import Library
from neuri.oracle import Kind, Verdict
from neuri.oracle.verdict import DEATHS, WRONG_RESULTS
from neuri.process import Death, DeathKind
from neuri.process.watched import standalone, watched_files
from neuri.stages.stage import HANG_SECONDS, Claim
from neuri.triage import identity, report
from neuri.triage.executor import RemoteExecutor
from neuri.triage.finding import Fault


def confirm(
    executor: RemoteExecutor, fault: Fault, title: str, folder: Path, limit: float
) -> str | None:
    """Leaves the first script that shows the fault in the folder, and gives its error output."""
    patience = min(8 * limit, HANG_SECONDS) if fault.kind is Kind.HANG else 0
    imports = _script_imports(executor.library, fault)
    for script, is_short in scripts(executor, fault, title, limit):
        report.write_case(folder, fault.graph, script)
        ending = executor.run_script(folder / report.REPRODUCER, max(2 * limit, patience), imports)
        if shows(fault.verdict, ending, is_short):
            return "" if isinstance(ending, Death) else ending[1].replace(f"{folder}/", "")
    return None


def _script_imports(library: Library, fault: Fault) -> tuple[str, ...]:
    """A death, or a start of the GPU, needs an interpreter of its own."""
    can_share = fault.kind not in DEATHS and not (library.gpus or watched_files())
    return fault.pipeline.stage.script_imports if fault.pipeline and can_share else ()


def scripts(
    executor: RemoteExecutor, fault: Fault, title: str, limit: float
) -> Iterator[tuple[str, bool]]:
    """A short script, if there is one, and then the full one, which does all that we did."""
    baseline = fault.kind is Kind.VALUE and executor.runs_precisely(fault.graph, limit)

    def claim(verdict: Verdict) -> Claim:
        place, other, blame = verdict.place, verdict.other, verdict.blame
        return Claim(title, fault.pipeline, fault.kind, place, other, baseline, blame)

    full = executor.library.reproducer(fault.graph, claim(fault.verdict))
    if executor.library.has_short_scripts and not executor.library.gpus:
        graph, drawn, verdict = _with_readable_values(executor, fault, limit)
        short = executor.short_script(graph, claim(verdict)._replace(drawn=drawn), limit)
        if short and len(short) < len(full):
            yield standalone(short, fault.verdict.message), True
    yield standalone(full, fault.verdict.message), False


def _with_readable_values(
    executor: RemoteExecutor, fault: Fault, limit: float
) -> tuple[Graph, tuple[int, ...], Verdict]:
    """A script gets other values than the fault's only if the oracle finds the fault in those."""
    if fault.kind is not Kind.HANG and (readable := executor.readable(fault.graph, limit)):
        if fault.pipeline:
            [verdict] = executor.judge(fault.target, fault.pipeline, [readable[0]], limit)
        else:
            verdict = executor.plain(readable[0], limit)
        if verdict.kind is fault.kind and identity.same_fault(fault.verdict, verdict):
            return *readable, verdict
    return fault.graph, (), fault.verdict


def _says(message: str, errors: str) -> bool:
    """Whether the error has most words of the fault's. A short script may raise one of its own."""
    wanted, said = (set(re.findall(r"[A-Za-z]{3,}", x)) for x in (message, errors))
    return len(wanted & said) >= 0.75 * len(wanted)


def shows(verdict: Verdict, ending: tuple[int, str] | Death, is_short: bool = False) -> bool:
    """Whether a reproducer failed, and for the reason that it was written to show."""
    if isinstance(ending, Death):
        return verdict.kind is Kind.HANG and ending.kind is DeathKind.HANG
    status, errors = ending
    if status in (0, -signal.SIGKILL):
        return False
    if verdict.kind in WRONG_RESULTS:
        return bool(re.search(r"\nAssertionError|GradcheckError: .*Jacobian.* mismatch", errors))
    if verdict.kind is Kind.CRASH:
        if gpu.lost_context(errors):
            return True
        return status < 0 or "Traceback" not in errors or "died with" in errors
    if verdict.kind in DEATHS:
        return status < 0 or "Timeout" in errors or "MemoryError" in errors
    if "INTERNAL ASSERT" in verdict.message:  # A checker may raise another error of that type.
        return "INTERNAL ASSERT" in errors
    return verdict.message.partition(":")[0] in errors and (
        not is_short or _says(verdict.message, errors)
    )
