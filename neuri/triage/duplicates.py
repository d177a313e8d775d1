"""Decides whether a reduced fault is a known one. In doubt, the two are kept apart, as related.

| Known fault         | Is the same if                                                           |
|---------------------|--------------------------------------------------------------------------|
| Any error           | It has the same site, and the same message but for what sizes decide     |
| The same operator's | No evidence separates them: the mending parts, the needs, the form       |
| Another operator's  | None does, and they share the mending parts, a helper, or general needs  |
| Of its series       | Each is one call with a wrong result, and no evidence separates them     |
| Of another alias    | Both calls are right under their operators' usual names                  |
| Of code             | It needs the same constructs: see `code_features.are_alike`              |
| Any                 | Their graphs show one cause: see `common_causes`                         |
"""

import re
from dataclasses import replace
from typing import NamedTuple

from neuri.graph import Graph
from neuri.oracle import Kind, forms
from neuri.oracle.verdict import DEATHS, WRONG_RESULTS
from neuri.process import sanitizers
from neuri.triage import code_features, identity, lines, writes
from neuri.triage.circumstances import circumstances
from neuri.triage.common_causes import CommonCauses
from neuri.triage.experiments import Experiments
from neuri.triage.finding import Fault, symptom_of
from neuri.triage.identity import WRONG_OUTPUT
from neuri.triage.known import Known, KnownFault
from neuri.triage.needs import needs_of

# How many faults of other operators one is compared with by running code.
_MOST_COMPARED = 4
# Such as `the pattern _sfdp_pattern_19_half_inference`. The name before the number is its family.
_NUMBERED_PATTERN = re.compile(r"(the pattern \w+?)_\d+(_\w+)?$")


class Match(NamedTuple):
    id: str | None
    related: frozenset[str] = frozenset()


class Matcher:
    """Compares one reduced fault with those that are known."""

    def __init__(self, known: Known, fault: Fault) -> None:
        self.fault = fault
        self._known = known
        self._related: set[str] = set()
        self._library = library = known.library
        self._signature = identity.signature(fault, library)
        self._operators = identity.unusual_operators(fault.graph.program(), library)
        self._needs = needs_of(fault.graph.program(), fault.minimal)
        self._writes = writes.write_needs(fault.graph.program(), library)
        self._is_compiled = fault.pipeline is not None and not library.targets[fault.target].eager

    def without_running(self) -> str | None:
        """The id of a known fault that this one is, however much further it could be reduced."""
        fault, faults = self.fault, self._known.faults
        if self._is_named_by_code:
            return next((each.id for each in faults if self._has_like_code(each)), None)
        if identity.blamed_step(fault.verdict, self._library):
            return self._known.same_step(fault.verdict)
        if fault.as_if:  # The same operators have another fault for each argument.
            return next((each.id for each in faults if self._is_named(each)), None)
        if sanitizers.is_report(fault.verdict.message):  # Its stack alone decides.
            return next((each.id for each in faults if each.signature == self._signature), None)
        site = identity.crash_signature(fault.verdict)
        named = (each.id for each in faults if site and each.signature == self._signature)
        if id := next(named, None) or self._known.same_site(fault.verdict):
            return id
        return next((x.id for x in self._of_its_operator() if self._is_surely(x)), None)

    def match(self, experiments: Experiments) -> Match:
        """Afterwards, `self.fault` has the parts that mend it, unless it needed no such run."""
        if id := self.without_running():
            return Match(id)
        self.fault = fault = replace(self.fault, parts=experiments.mending_parts(self.fault))
        near = self._has_near_code if fault.graph.has_code else self._is_near
        self._related.update(each.id for each in self._known.faults if near(each))
        causes = CommonCauses(fault, self._library)
        for each in self._known.faults:
            if causes.shared_with(each):
                return Match(each.id)
            if self._is_of_its_series(each, experiments) or self._lacks_aliases(each, experiments):
                return Match(each.id)
        step = identity.blamed_step(fault.verdict, self._library)
        is_settled = fault.as_if or step or fault.graph.has_code
        if not (is_settled or sanitizers.is_report(fault.verdict.message)):
            for each in self._of_its_operator():
                if self._is_same_in_one_operator(each, experiments):
                    return Match(each.id)
            others = self._of_other_operators()
            others.sort(key=self._likeness, reverse=True)
            for each in others[:_MOST_COMPARED]:
                if self._has_common_cause(each, experiments):
                    return Match(each.id)
        return Match(None, frozenset(x for x in self._related if not self._known[x].suppressed))

    def signatures(self) -> list[str]:
        """Its signature, and longer ones for when another fault has that already."""
        fault = self.fault
        evidence = [fault.variant, str(self._needs), *sorted(fault.parts | fault.verdict.form)]
        if fault.graph.has_code:
            evidence += sorted(filter(code_features.rarity, self._features(fault.graph)))
        found = [self._signature, f"{self._signature} ({'; '.join(filter(None, evidence))})"]
        if self._writes:
            found.append(f"{found[-1][:-1]}; {', '.join(sorted(self._writes))})")
        return found

    @property
    def _is_named_by_code(self) -> bool:
        return self.fault.graph.has_code and identity.is_named_by_code(self.fault.verdict)

    def _features(self, graph: Graph) -> frozenset[str]:
        return code_features.features(graph, self._library)

    def _has_like_code(self, known: KnownFault) -> bool:
        """The symptom does not count, as a wrong value may end in a gradient or an error too."""
        if not known.has_code or known.stage != self.fault.stage or known.crash_signatures:
            return False
        if not known.graph:
            return known.signature == self._signature
        theirs = self._features(Graph.parse(known.graph))
        return code_features.are_alike(self._features(self.fault.graph), theirs)

    def _has_near_code(self, known: KnownFault) -> bool:
        if known.stage != self.fault.stage:
            return False
        ours = self._features(self.fault.graph)
        theirs = known.operators.union(*map(code_features.of_trigger, known.triggers))
        is_within = known.has_code and ours >= theirs > set()
        return self._is_named(known) or is_within or code_features.is_specific(ours & theirs)

    def _is_of_its_series(self, known: KnownFault, experiments: Experiments) -> bool:
        """A mistake in what makes `logical_or_` is in `logical_and_` too, with other values."""
        fault, library = self.fault, self._library
        if not (fault.minimal and known.minimal and known.graph and fault.kind in WRONG_RESULTS):
            return False
        theirs = known.stage, known.symptom, known.parts
        if fault.verdict.blame or theirs != (fault.stage, symptom_of(fault.verdict), fault.parts):
            return False
        if not ((new := _only_call(fault.graph)) and (series := library.series(new))):
            return False
        old = _only_call(Graph.parse(known.graph))
        if not (old and old != new and library.series(old) == series):
            return False
        if not self._has_equal_needs(known):
            return False
        if known.variant == fault.variant:
            return True
        return not self._is_compiled and experiments.shows_in(fault, fault.graph, known.variant)

    def _lacks_aliases(self, known: KnownFault, experiments: Experiments) -> bool:
        """A compiler whose tables lack `subtract` beside `sub` lacks the other aliases too."""
        fault = self.fault
        if not (self._is_compiled and known.graph and known.stage == fault.stage):
            return False
        if not (self._is_alias(fault.graph) and self._is_alias(theirs := Graph.parse(known.graph))):
            return False
        return experiments.need_their_aliases(fault, (fault.graph, theirs))

    def _is_alias(self, graph: Graph) -> bool:
        api = _only_call(graph)
        return api is not None and self._library.is_alias(api)

    def _is_named(self, known: KnownFault) -> bool:
        """The fault of one operator may show only through another, which then comes last."""
        start = self._signature.rpartition(": ")[0]
        names = {self._signature, *(f"{start}: {operator}" for operator in self._operators)}
        return known.signature in names or known.signature.rpartition(" (")[0] in names

    def _shows_alike(self, known: KnownFault) -> bool:
        symptom = symptom_of(self.fault.verdict)
        if known.stage != self.fault.stage:
            return False
        if not self._is_compiled and self.fault.kind in WRONG_RESULTS:
            return known.is_wrong_result  # One relation's output is another's gradient.
        return known.symptom in (WRONG_OUTPUT if symptom in WRONG_OUTPUT else {symptom})

    def _of_its_operator(self) -> list[KnownFault]:
        return [
            each
            for each in self._known.faults
            if self._is_named(each)
            or (self._shows_alike(each) and not each.operators.isdisjoint(self._operators))
        ]

    def _of_other_operators(self) -> list[KnownFault]:
        """Those that nothing is known to separate from this one."""
        fault, own = self.fault, self._of_its_operator()
        if fault.verdict.blame or not (self._is_compiled or fault.kind is Kind.CRASH):
            return []
        return [
            each
            for each in self._known.faults
            if each.graph
            and not each.has_code
            and each not in own
            and each.stage == fault.stage
            and self._may_be_one_symptom(each)
            and not self._needs.unlike(each.needs())
            and not self._has_other_writes(each)
            and not forms.conflict(each.form, fault.verdict.form, not each.parts & fault.parts)
        ]

    def _may_be_one_symptom(self, known: KnownFault) -> bool:
        """One operator's gradient calls another, so a faulty part may spoil both."""
        symptoms = {known.symptom, symptom_of(self.fault.verdict)}
        is_one_part = bool(known.parts) and known.parts == self.fault.parts
        return len(symptoms) == 1 or (is_one_part and symptoms == {Kind.VALUE, "wrong-gradient"})

    def _likeness(self, known: KnownFault) -> tuple[bool, ...]:
        parts, form = known.parts & self.fault.parts, known.form & self.fault.verdict.form
        return self._has_equal_needs(known), bool(parts), bool(form)

    def _is_near(self, known: KnownFault) -> bool:
        fault = self.fault
        if self._is_named(known) or known.parts & fault.parts:
            return True
        if not known.operators.isdisjoint(self._operators):
            return known.stage == fault.stage or known.target == fault.target
        is_comparable = known.graph and not known.has_code and fault.kind in WRONG_RESULTS
        if not (is_comparable and self._shows_alike(known)):
            return False
        return bool(known.form & fault.verdict.form) and self._has_equal_needs(known)

    def _has_other_writes(self, known: KnownFault) -> bool:
        theirs = writes.write_needs(known.program(), self._library)
        proven = self.fault.minimal, known.minimal
        return bool(self._writes and theirs) and writes.are_unlike(self._writes, theirs, proven)

    def _has_equal_needs(self, known: KnownFault) -> bool:
        return self._needs.general == known.needs().general

    def _is_surely(self, known: KnownFault) -> bool:
        """For a known fault of the same operator."""
        fault = self.fault
        if fault.kind in DEATHS:
            return True
        if self._is_compiled or fault.kind not in WRONG_RESULTS:
            return False
        return fault.variant in known.variants or not known.variants

    def _is_same_in_one_operator(self, known: KnownFault, experiments: Experiments) -> bool:
        fault = self.fault
        if not known.graph:
            return True
        graph, needs = Graph.parse(known.graph), known.needs()
        if fault.kind not in WRONG_RESULTS:
            # The code for another rank has another site, and yet lacks the same check.
            return needs.apis.isdisjoint(self._needs.apis) and not self._needs.unlike(needs)
        if not self._is_compiled:  # Two relations may see one fault.
            pairs = (fault.graph, known.variant), (graph, fault.variant)
            return any(experiments.shows_in(fault, *pair) for pair in pairs)
        if self._has_other_writes(known) or self._needs.unlike(needs):
            return False
        # Sibling patterns share their checks, but each may also have a fault of its own.
        alike = _any_sibling if known.form & fault.verdict.form else _any_rank
        if fault.parts and known.parts and alike(fault.parts).isdisjoint(alike(known.parts)):
            return False
        if circumstances(graph.program()) != circumstances(fault.graph.program()):
            return not (fault.minimal and known.minimal)
        if forms.conflict(known.form, fault.verdict.form):
            return False
        if fault.parts or needs.apis != self._needs.apis or not (fault.minimal and known.minimal):
            return True
        # The library's own code branches on all that is incidental, such as a rank.
        traces = (
            {line: callers for line, callers in each.items() if not self._is_librarys(line)}
            for each in experiments.traces(fault, known)
        )
        return not lines.part_ways(*traces)

    def _is_librarys(self, line: lines.Line) -> bool:
        return line.module.partition(".")[0] == self._library.name

    def _has_common_cause(self, known: KnownFault, experiments: Experiments) -> bool:
        fault, equal_needs = self.fault, self._has_equal_needs(known)
        # One pass has many rewrites, so the needs must agree as well.
        is_proven = fault.minimal and known.minimal
        if fault.parts and fault.parts == known.parts and (equal_needs or not is_proven):
            return True
        # Two faulty operators may well call one innocent helper, so the same arguments must make
        # both fail.
        is_alike = equal_needs or known.form & fault.verdict.form
        is_crossed = is_alike and fault.kind in WRONG_RESULTS and experiments.crosses(fault, known)
        if is_crossed and experiments.shared_helper(fault, known):
            return True
        if not (equal_needs and self._has_telling_arguments(known)):
            return False
        failing, passing = experiments.siblings(fault)
        is_crossed = not known.operators.isdisjoint(failing)
        if is_crossed:
            self._related.add(known.id)
        return len(failing) >= max(2, len(passing)) or (is_crossed and not passing)

    def _has_telling_arguments(self, known: KnownFault) -> bool:
        """Whether the arguments might be the cause. Two error sites take a stronger hint."""
        needs = self._needs
        if self.fault.kind in (Kind.EXCEPTION, Kind.ASSERTION):
            return any(each.startswith(("under ", "out=")) for each in needs.general)
        in_one_variant = known.variant == self.fault.variant not in ("", "default")
        return bool(needs.general or in_one_variant or needs.keywords & known.needs().keywords)


def _only_call(graph: Graph) -> str | None:
    return graph.apis[0] if len(graph) == 1 and not graph.has_code else None


def _any_sibling(parts: frozenset[str]) -> set[str]:
    return {_NUMBERED_PATTERN.sub(r"\1", part) for part in _any_rank(parts)}


def _any_rank(parts: frozenset[str]) -> set[str]:
    return {part.replace("1d", "2d").replace("3d", "2d") for part in parts}
