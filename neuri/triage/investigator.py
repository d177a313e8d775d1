"""The path from a suspect to a finding."""

import signal
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from neuri import gpu
from neuri._core import Rules
from neuri.files import merge_folder
from neuri.graph import find_arrays_in
from neuri.libraries.common.library import Library
from neuri.oracle import Kind, Verdict
from neuri.oracle.deaths import HUGE_ARGUMENT, is_excused
from neuri.oracle.verdict import DEATHS, WRONG_RESULTS
from neuri.process import Death, DeathKind
from neuri.process.watched import standalone
from neuri.stages.stage import HANG_SECONDS, Claim
from neuri.stages.target import ALONE
from neuri.triage import identity, report
from neuri.triage.check import unless_excused
from neuri.triage.executor import RemoteExecutor
from neuri.triage.finding import Dismissed, Duplicate, Fault, Finding, Suspect, symptom_of
from neuri.triage.identity import Known, KnownFault
from neuri.triage.reduction import Reduction, is_accepted
from neuri.triage.suppressions import Suppressions

NOT_REPEATED = Dismissed("not repeated in a fresh process")
QUICK_ONLY = Dismissed("not repeated with the target's own settings")
NOT_BY_SCRIPT = Dismissed("not repeated by its script")
SUPPRESSED = Dismissed("suppressed")

# The start of the name of a folder in which a finding is being written.
STAGING = ".neuri-staging-"
# Of a reduction's time, the share for extents and arguments, which only tidy the reproducer.
_TIDYING = 0.25


class Investigator:
    """Repeats, reduces, identifies and files suspects. `neuri.triage` shows how to use it."""

    def __init__(
        self,
        library: Library,
        findings: Path,
        cache: Path,
        rules: Rules,
        array_folders: Sequence[Path] = (),
        suppressions: Suppressions | None = None,
    ) -> None:
        for folder in array_folders:
            find_arrays_in(folder)
        self.executor = RemoteExecutor(library, cache, array_folders)
        self._library = library
        self._findings = findings.resolve()
        self._rules = rules
        self._suppressions = suppressions or Suppressions()
        self._own_seconds = 0.0
        self.known = Known(self._library, report.read_known(findings, library.name))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.executor.close()

    def stop(self) -> None:
        self.executor.stop()

    def cpu_seconds(self) -> float:
        """Of all investigations so far, their processes included."""
        return self._own_seconds + self.executor.cpu_seconds()

    def investigate(self, suspect: Suspect, seconds: float = 40) -> Finding | Duplicate | Dismissed:
        """Reduction stops after `seconds` of CPU time. Confirming takes some more."""
        start = time.thread_time()
        try:
            return self._investigate(suspect, seconds)
        finally:
            self._own_seconds += time.thread_time() - start

    def reduce(self, suspect: Suspect, seconds: float) -> Finding | Dismissed:
        """Makes a finding of the suspect, even if its cause is known."""
        fault = self._repeat(suspect)
        if isinstance(fault, Dismissed):
            return fault
        return self._file(self._reduced(fault, seconds, lambda _: True), suspect)

    def _investigate(self, suspect: Suspect, seconds: float) -> Finding | Duplicate | Dismissed:
        if is_excused(suspect.verdict, suspect.graph):
            return Dismissed(HUGE_ARGUMENT)
        if id := self.known.duplicate(suspect):
            return self._duplicate(id)
        fault = self._repeat(suspect)
        if isinstance(fault, Dismissed):
            return fault
        fault = self._reduced(fault, seconds, lambda so_far: not self.known.same_cause(so_far))
        # If several nodes are left, one computes a huge operand: a small one is a literal by now.
        is_stuck = fault.pipeline is None and fault.kind in (Kind.HANG, Kind.MEMORY)
        if is_stuck and len(fault.graph) > 1:
            return Dismissed(HUGE_ARGUMENT)
        if id := self.known.same_cause(fault):
            self._remember(self.known[id], fault, suspect)
            return self._duplicate(id)
        return self._file(fault, suspect)

    def _reduced(
        self, fault: Fault, seconds: float, worth_tidying: Callable[[Fault], bool]
    ) -> Fault:
        reduction = Reduction(self.executor, self._rules, fault, self._limit(fault.target))
        in_time = self._deadline(seconds)
        reduction.find_first_stage()
        reduction.find_overlooked_argument()
        # One faulty rewrite gives many suspects. If it is known, one compile shows that.
        if reduction.fault.as_if and not worth_tidying(reduction.fault):
            return reduction.fault
        reduction.drop_nodes(in_time)
        if reduction.move_upstream():
            reduction.drop_nodes(in_time)
        reduction.replace_operators(in_time)
        reduction.find_first_stage()
        reduction.find_overlooked_argument()
        if worth_tidying(reduction.fault):
            soon = self._deadline(seconds * _TIDYING)
            reduction.simplify(lambda: soon() and in_time())
            reduction.find_first_stage()
        return reduction.fault

    def _limit(self, target: str) -> float:
        return self._library.targets[target].time_limit * ALONE

    def _deadline(self, seconds: float) -> Callable[[], bool]:
        def now() -> float:
            return self.executor.cpu_seconds() + time.thread_time()

        end = now() + seconds
        return lambda: now() < end

    def _duplicate(self, id: str) -> Duplicate | Dismissed:
        return SUPPRESSED if self.known[id].suppressed else Duplicate(id)

    def _repeat(self, suspect: Suspect) -> Fault | Dismissed:
        """The fault as it shows when the graph runs alone."""
        graph, eager = suspect.graph, self._library.eager
        verdict = self.executor.plain(graph, self._limit(eager))
        if is_excused(verdict, graph):
            return Dismissed(HUGE_ARGUMENT)
        if verdict.fault:
            return Fault(graph, eager, None, verdict)
        if suspect.target == eager and not suspect.verdict.variant:
            return NOT_REPEATED
        target, limit = self._library.targets[suspect.target], self._limit(suspect.target)
        self.executor.warm_up(target.name)
        graph = self.executor.typed(graph, limit) or graph
        named = suspect.verdict.variant
        reason = None
        for variant in [named] if named else self.executor.variants(target.name, graph, limit):
            pipeline = target.pipeline(variant)
            [verdict] = self.executor.judge(target.name, pipeline, [graph], limit)
            verdict = unless_excused(self.executor, graph, verdict, lambda: self._rules, limit)
            if verdict.fault:
                return Fault(graph, target.name, pipeline, verdict)
            if verdict.dismissed and verdict.kind in DEATHS:  # Each other variant would die too.
                return Dismissed(verdict.dismissed)
            reason = reason or verdict.dismissed
        return Dismissed(reason) if reason else NOT_REPEATED

    def _remember(self, known: KnownFault, fault: Fault, suspect: Suspect) -> None:
        self.known = self.known.with_case(known, fault, suspect)
        if not known.suppressed and (self._findings / known.id).is_dir():
            report.write_known(self._findings / known.id, self.known[known.id])

    def _file(self, fault: Fault, suspect: Suspect) -> Finding | Dismissed:
        finding = self._finding(fault, suspect.lineage)
        known = KnownFault(finding.id, finding.signature, symptom_of(fault.verdict), fault.stage)
        if self._suppressions.cover(finding.id, finding.title):
            self._remember(replace(known, suppressed=True), fault, suspect)
            return replace(SUPPRESSED, withheld=finding)
        limit = self._limit(fault.target)
        if fault.pipeline and fault.kind not in DEATHS:
            [verdict] = self.executor.judge(
                fault.target, fault.pipeline, [fault.graph], limit, quick=False
            )
            if not identity.same_fault(fault.verdict, verdict):
                return QUICK_ONLY
            fault = replace(fault, verdict=verdict)

        self._findings.mkdir(parents=True, exist_ok=True)
        # Written aside and then moved, so that a folder with a finding's id is always complete.
        with tempfile.TemporaryDirectory(dir=self._findings, prefix=STAGING) as staging:
            folder = Path(staging, finding.id)
            folder.mkdir()
            report.write_case(folder, fault.graph, self._script(fault, finding.title))
            patience = min(8 * limit, HANG_SECONDS) if fault.kind is Kind.HANG else 0
            ending = self.executor.run_script(folder / report.REPRODUCER, max(2 * limit, patience))
            if not _shows(fault.verdict, ending):
                return NOT_BY_SCRIPT
            output = "" if isinstance(ending, Death) else ending[1].replace(f"{folder}/", "")
            sanitized = self.executor.sanitize(folder / report.REPRODUCER, 8 * limit)
            report.write_report(folder, finding, fault, self._library, output, sanitized)
            merge_folder(folder, finding.reproducer.parent)
        self._remember(known, fault, suspect)
        return finding

    def _finding(self, fault: Fault, lineage: str) -> Finding:
        named = identity.signature(fault, self._library)
        id = identity.identifier(named)
        return Finding(
            id=id,
            title=report.title(fault, self._library),
            target=fault.target,
            kind=str(fault.kind),
            signature=named,
            valid=fault.pipeline is not None or is_accepted(fault.graph, self._rules),
            reproducer=self._findings / id / report.REPRODUCER,
            stage=fault.stage,
            variant=fault.pipeline.variant if fault.pipeline else "",
            node=report.first_wrong_node(fault, self._library),
            nodes=len(fault.graph),
            lineage=lineage,
        )

    def _script(self, fault: Fault, title: str) -> str:
        verdict, limit = fault.verdict, self._limit(fault.target)
        baseline = fault.kind is Kind.VALUE and self.executor.runs_precisely(fault.graph, limit)
        claim = Claim(
            title, fault.pipeline, fault.kind, verdict.place, verdict.other, baseline, verdict.blame
        )
        return standalone(self._library.reproducer(fault.graph, claim), verdict.message)


def _shows(verdict: Verdict, ending: tuple[int, str] | Death) -> bool:
    """Whether a reproducer failed, and for the reason that it was written to show."""
    if isinstance(ending, Death):
        return verdict.kind is Kind.HANG and ending.kind is DeathKind.HANG
    status, errors = ending
    if status in (0, -signal.SIGKILL):
        return False
    if verdict.kind in WRONG_RESULTS:
        return "\nAssertionError" in errors
    if verdict.kind is Kind.CRASH:
        if gpu.lost_context(errors):
            return True
        return status < 0 or "Traceback" not in errors or "died with" in errors
    if verdict.kind in DEATHS:
        return status < 0 or "Timeout" in errors or "MemoryError" in errors
    return verdict.message.partition(":")[0] in errors
