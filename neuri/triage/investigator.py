"""The path from a suspect to a finding."""

import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Self

from neuri._core import Rules
from neuri.files import merge_folder
from neuri.graph import Graph, find_arrays_in
from neuri.libraries.common.library import Library
from neuri.oracle import Verdict
from neuri.oracle.deaths import HUGE_ARGUMENT, is_excused
from neuri.oracle.verdict import DEATHS, STUCK, WRONG_RESULTS
from neuri.stages.target import ALONE
from neuri.triage import identity, report, titles, triggers
from neuri.triage.check import DOCUMENTED_DEFAULT, unless_documented, unless_excused
from neuri.triage.code_cuts import explains
from neuri.triage.code_reduction import CodeReduction
from neuri.triage.confirmation import confirm
from neuri.triage.diagnosis import Diagnosis, diagnoses
from neuri.triage.duplicates import Matcher
from neuri.triage.executor import RemoteExecutor
from neuri.triage.experiments import Experiments
from neuri.triage.finding import Dismissed, Duplicate, Fault, Finding, Suspect
from neuri.triage.inheritance import inherited
from neuri.triage.known import Known, KnownFault
from neuri.triage.needs import needs_of
from neuri.triage.reduction import Reduction, is_accepted
from neuri.triage.released_ids import released_ids
from neuri.triage.suppressions import Suppressions

NOT_REPEATED = Dismissed("not repeated in a fresh process")
QUICK_ONLY = Dismissed("not repeated with the target's own settings")
NOT_BY_SCRIPT = Dismissed("not repeated by its script")
KEEPS_STATE = Dismissed("its code keeps state that `Model()` does not reset, so no script shows it")
SUPPRESSED = Dismissed("suppressed")


# The start of the name of a folder in which a finding is being written.
STAGING = ".neuri-staging-"
# Of a reduction's time, the share for extents and arguments, which only tidy the reproducer.
_TIDYING = 0.25
# Of a graph with more nodes, single nodes and pairs are tried before the whole, for so long.
_COMPILED_WHOLE, _SMALL_PARTS_SECONDS = 6, 10
# How many known triggers are cut out of one suspect.
_MOST_CUTS = 4
# Of a finding's cases with new kinds of arguments, so many are reduced. Then the 8th, 16th... are.
_SURE_LOOKS = 6
# The share of a reduction's time that code gets, as its tries are cheaper than a graph's.
_CODE_SHARE = 0.4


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
        self._without_backends = RemoteExecutor(library, cache, array_folders)
        self._library = library
        self._findings = findings.resolve()
        self._rules = rules
        self._suppressions = suppressions or Suppressions()
        self._experiments = Experiments(self.executor, rules)
        # By finding: what has been unusual in its reduced cases, and how many asked to be reduced.
        self._marks: dict[str, set[str]] = {}
        self._looks: Counter[tuple[str, bool]] = Counter()
        self._own_seconds = 0.0
        self.known = Known(self._library, report.read_known(findings, library.name))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.executor.close()
        self._without_backends.close()

    def stop(self) -> None:
        self.executor.stop()
        self._without_backends.stop()

    def cpu_seconds(self) -> float:
        """Of all investigations so far, their processes included."""
        return self._own_seconds + self.process_seconds()

    def process_seconds(self) -> float:
        return self.executor.cpu_seconds() + self._without_backends.cpu_seconds()

    def pass_on_or_investigate(self, suspect: Suspect) -> Suspect | Finding | Duplicate | Dismissed:
        """Gives a suspect of another target, if the fault is that one's."""
        return inherited(self._without_backends, suspect) or self.investigate(suspect)

    def investigate(self, suspect: Suspect, seconds: float = 40) -> Finding | Duplicate | Dismissed:
        """Reduction stops after `seconds` of CPU time. Confirming takes some more."""
        start = time.thread_time()
        try:
            return self._investigate(suspect, seconds)
        finally:
            self._own_seconds += time.thread_time() - start

    def reduce(self, suspect: Suspect, seconds: float) -> Finding | Dismissed:
        """Makes a finding of the suspect, even if its cause is known."""
        reduction = self._repeat(suspect)
        if isinstance(reduction, Dismissed):
            return reduction
        fault = self._reduced(reduction, seconds, lambda _: False)
        if isinstance(fault, Dismissed):
            return fault
        fault = replace(fault, parts=self._experiments.mending_parts(fault))
        return self._file(fault, suspect, identity.signature(fault, self._library))

    def _investigate(self, suspect: Suspect, seconds: float) -> Finding | Duplicate | Dismissed:
        """A wrong result is a duplicate only if it is right without the known triggers."""
        if is_excused(suspect.verdict, suspect.graph):
            return Dismissed(HUGE_ARGUMENT)
        if id := self.known.duplicate(suspect):
            return self._duplicate(id)
        if suspect.graph.has_code:
            narrowed = self._narrowed(suspect)
            if not isinstance(narrowed, Suspect):
                return narrowed
            suspect = narrowed
        result: Finding | Duplicate | Dismissed | None = None
        for _ in range(_MOST_CUTS):
            found, nodes = self._identify(suspect, seconds)
            if found == QUICK_ONLY:
                # If a kernel reads undefined memory, its flags decide which values show that. So
                # the reduction may have dropped the very call that fails for a user.
                with self.executor.with_own_settings():
                    again = self._identify(suspect, seconds)
                if again[0] != NOT_REPEATED:
                    found, nodes = again
            if isinstance(found, Dismissed) and result and not found.withheld:
                break
            result = found
            if not nodes or (rest := self._without(nodes, suspect)) is None:
                break
            suspect = rest
        assert result is not None
        return result

    def _narrowed(self, suspect: Suspect) -> Suspect | Duplicate | Dismissed:
        """Code without the constructs of known faults, and as nodes if those show its fault."""
        verdict, target = suspect.verdict, self._library.targets[suspect.target]
        if not verdict.variant:  # Code may well loop for ever in eager mode.
            return Dismissed(HUGE_ARGUMENT) if verdict.kind in STUCK else suspect
        self.executor.warm_up(target.name, suspect.stage)
        pipeline = target.pipeline(verdict.variant, suspect.stage)
        fault = Fault(suspect.graph, target.name, pipeline, verdict)
        reduction = CodeReduction(self.executor, self._rules, fault, self._limit(target.name))
        for known, trigger in self.known.in_code(suspect):
            if explains(trigger, reduction, self._library):
                return self._duplicate(known.id)
        # Otherwise the nodes are tried when the code is short, and so cheaper to compile.
        as_nodes = reduction.as_nodes(lambda graph: self.known.contains(graph, target.name))
        fault = as_nodes or reduction.fault
        return replace(suspect, graph=fault.graph, verdict=fault.verdict)

    def _identify(
        self, suspect: Suspect, seconds: float
    ) -> tuple[Finding | Duplicate | Dismissed, list[int]]:
        """If it is a known wrong result, also gives the nodes of the suspect that trigger it."""
        if not suspect.graph.has_code and (likely := self.known.likely(suspect)):
            known, trigger = likely
            nodes = triggers.nodes_of(trigger, suspect.graph, self._library)
            if not self._deserves_a_look(known, suspect, nodes):
                return self._duplicate(known.id), nodes
        reduction = self._repeat(suspect)
        if isinstance(reduction, Dismissed):
            return reduction, []
        fault = self._reduced(
            reduction, seconds, lambda so_far: bool(Matcher(self.known, so_far).without_running())
        )
        if isinstance(fault, Dismissed):
            return fault, []
        # If several nodes are left, one computes a huge operand: a small one is a literal by now.
        is_stuck = fault.pipeline is None and fault.kind in STUCK
        if is_stuck and len(fault.graph) > 1:
            return Dismissed(HUGE_ARGUMENT), []
        matcher = Matcher(self.known, fault)
        id, related = matcher.match(self._experiments)
        if id is None:
            return self._file_as_new(matcher, suspect, related), []
        self._remember(self.known[id], fault, suspect)
        operators = frozenset(map(self._library.operator, fault.graph.apis))
        return self._duplicate(id), triggers.nodes_of(operators, suspect.graph, self._library)

    def _deserves_a_look(self, known: KnownFault, suspect: Suspect, nodes: list[int]) -> bool:
        """Whether to reduce a case with a known trigger, whose nodes may have a second fault.

        The first cases with arguments of a new kind are reduced, and then ever fewer.
        """
        if self._library.targets[suspect.target].eager:
            return False
        first = Graph.parse(known.graph) if known.graph else suspect.graph
        seen = self._marks.setdefault(known.id, triggers.marks_of(range(len(first)), first))
        marks = triggers.marks_of(nodes, suspect.graph)
        is_new = not marks <= seen
        # A trigger that says nothing about the arguments cannot tell two faults apart.
        is_vague = len(nodes) == 1 and not needs_of(first.program(), True).general
        if not (is_new or is_vague):
            return False
        self._looks[known.id, is_new] += 1
        looks = self._looks[known.id, is_new]
        if looks.bit_count() > 1 and not (is_new and looks <= _SURE_LOOKS):
            return False
        seen |= marks
        return True

    def _without(self, nodes: list[int], suspect: Suspect) -> Suspect | None:
        """What is left of a wrong result without these nodes, if that is still wrong."""
        verdict, target = suspect.verdict, self._library.targets[suspect.target]
        if verdict.kind not in WRONG_RESULTS or verdict.blame or len(nodes) == len(suspect.graph):
            return None
        pipeline = target.pipeline(verdict.variant or target.variants[0], suspect.stage)
        fault = Fault(suspect.graph, target.name, pipeline, verdict)
        if (rest := self._reduction(fault).without(nodes)) is None:
            return None
        self.executor.warm_up(target.name, suspect.stage)
        [verdict] = self.executor.judge(target.name, pipeline, [rest], self._limit(target.name))
        return replace(suspect, graph=rest, verdict=verdict) if verdict.fault else None

    def _reduction(self, fault: Fault) -> Reduction:
        kind = CodeReduction if fault.graph.has_code else Reduction
        return kind(self.executor, self._rules, fault, self._limit(fault.target))

    def _reduced(
        self, reduction: Reduction, seconds: float, is_known: Callable[[Fault], bool]
    ) -> Fault | Dismissed:
        if isinstance(reduction, CodeReduction):
            as_nodes = self._reduce_code(reduction, seconds * _CODE_SHARE, is_known)
            if as_nodes is None:
                return reduction.fault if reduction.repeats else KEEPS_STATE
            reduction = self._reduction(as_nodes)
        in_time = self._deadline(seconds)
        reduction.find_first_stage(thoroughly=False)
        reduction.drop_calls(in_time)
        reduction.find_overlooked_argument()
        # One faulty rewrite gives many suspects. If it is known, one compile shows that.
        if reduction.fault.as_if and is_known(reduction.fault):
            return reduction.fault
        reduction.drop_nodes(in_time)
        if reduction.move_upstream():
            reduction.drop_nodes(in_time)
        reduction.replace_operators(in_time)
        reduction.find_first_stage(thoroughly=False)
        reduction.find_overlooked_argument()
        if not is_known(reduction.fault):
            soon = self._deadline(seconds * _TIDYING)
            reduction.simplify(lambda: soon() and in_time())
            reduction.find_first_stage()
        return reduction.fault

    def _reduce_code(
        self, reduction: CodeReduction, seconds: float, is_known: Callable[[Fault], bool]
    ) -> Fault | None:
        """Gives the fault in a graph of nodes, if it turns out to need no Python."""
        in_time = self._deadline(seconds)
        reduction.find_first_stage(thoroughly=False)
        reduction.drop_calls(in_time)
        reduction.drop_statements(in_time)
        if as_nodes := reduction.as_nodes():
            return as_nodes
        reduction.simplify(lambda: in_time() and not is_known(reduction.fault))
        if is_known(reduction.fault):
            return None
        if as_nodes := reduction.as_nodes():
            return as_nodes
        reduction.find_first_stage()
        reduction.tidy()
        return None

    def _limit(self, target: str) -> float:
        return self._library.targets[target].time_limit * ALONE

    def _deadline(self, seconds: float) -> Callable[[], bool]:
        def now() -> float:
            return self.executor.cpu_seconds() + time.thread_time()

        end = now() + seconds
        return lambda: now() < end

    def _duplicate(self, id: str) -> Duplicate | Dismissed:
        return SUPPRESSED if self.known[id].suppressed else Duplicate(id)

    def _repeat(self, suspect: Suspect) -> Reduction | Dismissed:
        """The fault as it shows when the graph runs alone."""
        graph, eager = suspect.graph, self._library.eager
        verdict = self.executor.plain(graph, self._limit(eager))
        if is_excused(verdict, graph):
            return Dismissed(HUGE_ARGUMENT)
        if verdict.fault:
            return self._reduction(Fault(graph, eager, None, verdict))
        if suspect.target == eager and not suspect.verdict.variant:
            return NOT_REPEATED
        target, limit = self._library.targets[suspect.target], self._limit(suspect.target)
        self.executor.warm_up(target.name, suspect.stage)
        graph = self.executor.typed(graph, limit) or graph
        named = suspect.verdict.variant
        reason = None
        for variant in [named] if named else self.executor.variants(target.name, graph, limit):
            pipeline = target.pipeline(variant, suspect.stage)
            suspected = Fault(graph, target.name, pipeline, suspect.verdict)
            reduction = self._reduction(suspected)
            is_large = len(graph) > _COMPILED_WHOLE and target.is_compiler
            soon = self._deadline(_SMALL_PARTS_SECONDS)
            if is_large and suspected.kind in WRONG_RESULTS and reduction.try_small_parts(soon):
                if self._unless_excused(reduction.fault).fault:
                    return reduction
                reduction.fault = suspected
            reduction.repeat()
            verdict = self._unless_excused(reduction.fault)
            if verdict.fault:
                return reduction
            if verdict.dismissed and verdict.kind in DEATHS:  # Each other variant would die too.
                return Dismissed(verdict.dismissed)
            reason = reason or verdict.dismissed
        return Dismissed(reason) if reason else NOT_REPEATED

    def _unless_excused(self, fault: Fault) -> Verdict:
        limit = self._limit(fault.target)
        executor, graph = self.executor, fault.graph
        verdict = unless_excused(executor, graph, fault.verdict, lambda: self._rules, limit)
        return unless_documented(executor, graph, fault.target, fault.pipeline, verdict)

    def _remember(self, known: KnownFault, fault: Fault, suspect: Suspect) -> None:
        self.known = self.known.with_case(known, fault, suspect)
        if not known.suppressed and (self._findings / known.id).is_dir():
            report.write_known(self._findings / known.id, self.known[known.id])

    def _file_as_new(
        self, matcher: Matcher, suspect: Suspect, related: frozenset[str]
    ) -> Finding | Dismissed:
        """The first fault with a signature keeps it. A second one's also has its evidence."""
        plain, *longer = matcher.signatures()
        taken = {each.signature for each in self.known.faults}
        # An earlier campaign may have found the two in the other order.
        listed = [x for x in longer if self._suppressions.cover(identity.identifier(x), "")]
        names = chain(listed or [plain], longer, (f"{longer[-1]} {n}" for n in count(2)))
        signature = next(each for each in names if each not in taken)
        return self._file(matcher.fault, suspect, signature, related)

    def _file(
        self, fault: Fault, suspect: Suspect, signature: str, related: frozenset[str] = frozenset()
    ) -> Finding | Dismissed:
        """Its id and its trigger come from the reduced form, and its folder shows the ordinary."""
        known = replace(KnownFault.of(fault, signature), related=related)
        plain, limit = self._finding(fault, known, suspect.lineage), self._limit(fault.target)
        result: Finding | Dismissed = NOT_BY_SCRIPT
        if withheld := self._withheld(plain, fault):
            result = withheld
        elif (verdict := self._unless_excused(fault)).dismissed == DOCUMENTED_DEFAULT:
            return Dismissed(verdict.dismissed)
        else:
            for each in diagnoses(self.executor, self._rules, fault, limit, self._deadline):
                result = self._write(each, fault, known, suspect.lineage)
                if isinstance(result, Finding) or result.withheld:
                    break
        if isinstance(result, Finding) or result.withheld:
            self._remember(replace(known, suppressed=result == SUPPRESSED), fault, suspect)
        return result

    def _withheld(self, finding: Finding, reduced: Fault) -> Dismissed | None:
        for id in finding.id, *released_ids(reduced):
            if self._suppressions.cover(id, finding.title):
                return replace(SUPPRESSED, withheld=replace(finding, id=id))
        return None

    def _write(
        self, diagnosis: Diagnosis, reduced: Fault, known: KnownFault, lineage: str
    ) -> Finding | Dismissed:
        fault, limit = diagnosis.fault, self._limit(reduced.target)
        if fault.pipeline and fault.kind not in DEATHS:
            [verdict] = self.executor.judge(
                fault.target, fault.pipeline, [fault.graph], limit, quick=False
            )
            if not identity.same_fault(fault.verdict, verdict):
                return QUICK_ONLY
            fault = replace(fault, verdict=verdict)
            examination = self.executor.examine(fault, limit)
            diagnosis = replace(diagnosis, fault=fault, examination=examination)
        finding = replace(
            self._finding(fault, known, lineage),
            title=titles.title(diagnosis, self._library),
            valid=not diagnosis.doubt,
        )
        if withheld := self._withheld(finding, reduced):
            return withheld

        self._findings.mkdir(parents=True, exist_ok=True)
        # Written aside and then moved, so that a folder with a finding's id is always complete.
        with tempfile.TemporaryDirectory(dir=self._findings, prefix=STAGING) as staging:
            folder = Path(staging, finding.id)
            folder.mkdir()
            output = confirm(self.executor, fault, finding.title, folder, limit)
            if output is None:
                return NOT_BY_SCRIPT
            sanitized = self.executor.sanitize(folder / report.REPRODUCER, 8 * limit)
            report.write_report(folder, finding, diagnosis, self._library, output, sanitized)
            if fault.graph != reduced.graph:
                report.write_minimal(folder, reduced.graph)
            merge_folder(folder, finding.reproducer.parent)
        return finding

    def _finding(self, fault: Fault, known: KnownFault, lineage: str) -> Finding:
        return Finding(
            id=known.id,
            title=titles.plain_title(fault, self._library),
            target=fault.target,
            kind=str(fault.kind),
            signature=known.signature,
            valid=fault.pipeline is not None or is_accepted(fault.graph, self._rules),
            reproducer=self._findings / known.id / report.REPRODUCER,
            stage=fault.stage,
            variant=fault.variant,
            node=report.first_wrong_node(fault, self._library),
            nodes=len(fault.graph),
            lineage=lineage,
            related=tuple(sorted(known.related)),
        )
