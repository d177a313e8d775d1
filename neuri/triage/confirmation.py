"""Writes a fault's script, and runs it to see that it shows the fault."""

import re
import signal
from pathlib import Path

from neuri import gpu
from neuri.libraries.common.library import Library
from neuri.oracle import Kind, Verdict
from neuri.oracle.verdict import DEATHS, WRONG_RESULTS
from neuri.process import Death, DeathKind
from neuri.process.watched import standalone, watched_files
from neuri.stages.stage import HANG_SECONDS, Claim
from neuri.triage import report
from neuri.triage.executor import RemoteExecutor
from neuri.triage.finding import Fault


def confirm(
    executor: RemoteExecutor, fault: Fault, title: str, folder: Path, limit: float
) -> str | None:
    """Leaves the first script that shows the fault in the folder, and gives its error output."""
    patience = min(8 * limit, HANG_SECONDS) if fault.kind is Kind.HANG else 0
    imports = _script_imports(executor.library, fault)
    for script in _scripts(executor, fault, title, limit):
        report.write_case(folder, fault.graph, script)
        ending = executor.run_script(folder / report.REPRODUCER, max(2 * limit, patience), imports)
        if _shows(fault.verdict, ending):
            return "" if isinstance(ending, Death) else ending[1].replace(f"{folder}/", "")
    return None


def _script_imports(library: Library, fault: Fault) -> tuple[str, ...]:
    """A death, or a start of the GPU, needs an interpreter of its own."""
    can_share = fault.kind not in DEATHS and not (library.gpus or watched_files())
    return fault.pipeline.stage.script_imports if fault.pipeline and can_share else ()


def _scripts(executor: RemoteExecutor, fault: Fault, title: str, limit: float) -> list[str]:
    """A relation's short script, if it has one, and then the one that does all that we did."""
    verdict = fault.verdict
    baseline = fault.kind is Kind.VALUE and executor.runs_precisely(fault.graph, limit)
    claim = Claim(
        title, fault.pipeline, fault.kind, verdict.place, verdict.other, baseline, verdict.blame
    )
    claims = claim._replace(by_checker=True), claim
    scripts = dict.fromkeys(executor.library.reproducer(fault.graph, each) for each in claims)
    return [standalone(each, verdict.message) for each in scripts]


def _shows(verdict: Verdict, ending: tuple[int, str] | Death) -> bool:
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
    return verdict.message.partition(":")[0] in errors
