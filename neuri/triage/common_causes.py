"""Causes that two reduced faults are seen to share, though their names differ. Nothing is run.

| Known fault         | Is the same if                                                           |
|---------------------|--------------------------------------------------------------------------|
| A lost view         | Both return a copy for a view of a written input, with the same parts    |
| An added alias      | The same parts mend both, and neither needs a mode that the other lacks  |
| An error of writes  | One function raises both, under the same circumstances                   |
| An error of a step  | Both need a backward pass, and writes to two inputs                      |
| An error of modes   | Both need the same nested modes, and one needs no particular operator    |
| A wrong result      | Its very calls fail otherwise, and both only in the same unusual case    |
| An eager kernel's   | Its operator goes wrong when called in the same unusual way              |
| Another pool's      | It fails alike but for its reduction and rank, and not in a gradient     |
"""

import re
from functools import cached_property

from neuri.graph.program import Program
from neuri.libraries.common.library import Library
from neuri.oracle import Kind, forms
from neuri.oracle.verdict import WRONG_RESULTS
from neuri.triage import identity, writes
from neuri.triage.circumstances import circumstances
from neuri.triage.finding import Fault, symptom_of
from neuri.triage.known import KnownFault
from neuri.triage.needs import is_way_of_calling, needs_of

# In a signature, where an error's message has N for each number.
_POOL = re.compile(r"(max|avg|average)_?pool([123N]d)?", re.IGNORECASE)
_GRADIENT = re.compile(r"grad|backward")
_ERRORS = (Kind.EXCEPTION, Kind.ASSERTION)


class CommonCauses:
    """Each test asks of the known graph last, as parsing it costs more than all the rest."""

    def __init__(self, fault: Fault, library: Library) -> None:
        self._fault, self._library = fault, library
        self._program = program = fault.graph.program()
        self._operators = set(identity.unusual_operators(program, library))
        self._needs = needs_of(program, fault.minimal)

    def shared_with(self, known: KnownFault) -> bool:
        tests = (
            self._loses_the_same_view,
            self._drops_the_same_copy,
            self._mishandles_the_call,
            self._confuses_written_inputs,
            self._cannot_nest_the_modes,
            self._mishandles_the_same_case,
            self._mishandles_the_same_way,
            self._misplaces_the_same_windows,
        )
        return bool(known.graph) and any(test(known) for test in tests)

    @cached_property
    def _signature(self) -> str:
        return identity.signature(self._fault, self._library)

    def _loses_the_same_view(self, known: KnownFault) -> bool:
        """One step makes every view of a written input anew, whatever the view and the write."""
        fault = self._fault
        if not (forms.LOST_VIEW in fault.verdict.form & known.form and known.stage == fault.stage):
            return False
        ours, theirs = self._program, known.program()
        are_alike = fault.parts == known.parts and circumstances(ours) == circumstances(theirs)
        return are_alike and all(writes.has_write(each, self._library) for each in (ours, theirs))

    def _drops_the_same_copy(self, known: KnownFault) -> bool:
        """A pass that drops a copy does so whichever operator or Python code asked for it."""
        fault = self._fault
        if not (fault.kind is Kind.ALIASING and fault.parts):
            return False
        if (known.symptom, known.stage, known.parts) != (fault.kind, fault.stage, fault.parts):
            return False
        if forms.LOST_VIEW in fault.verdict.form | known.form:
            return False
        ours, theirs = _setting(self._program), _setting(known.program())
        return not writes.are_unlike(ours, theirs, (fault.minimal, known.minimal))

    def _mishandles_the_call(self, known: KnownFault) -> bool:
        """With only views and writes, the cause is how the model is called, as with shared inputs.

        The operator that then meets the wrong tensor decides the message, so that does not count.
        """
        fault = self._fault
        site = f"{Kind.EXCEPTION} in {fault.verdict.origin}: "
        if not (fault.kind is Kind.EXCEPTION and fault.minimal and known.minimal):
            return False
        is_at_site = any(each.startswith(site) for each in known.crash_signatures)
        if known.stage != fault.stage or not is_at_site:
            return False
        ours, theirs = self._program, known.program()
        if any(x.code or not writes.is_of_writes(x, self._library) for x in (ours, theirs)):
            return False
        return circumstances(ours) == circumstances(theirs) != frozenset()

    def _confuses_written_inputs(self, known: KnownFault) -> bool:
        """What hands written inputs back to autograd may mix them up, whatever wrote to them.

        Whichever step then meets the wrong tensor raises, so the site does not count.
        """
        if not (self._is_error_like(known) and self._needs_two_written_inputs(self._program)):
            return False
        ours, theirs = self._program, known.program()
        return self._needs_two_written_inputs(theirs) and _setting(theirs) == _setting(ours)

    def _needs_two_written_inputs(self, program: Program) -> bool:
        is_training = any(step.name == "backward" for step in program.plan)
        return is_training and len(writes.written_inputs(program, self._library)) > 1

    def _cannot_nest_the_modes(self, known: KnownFault) -> bool:
        """If even arithmetic fails under two modes, any other operator fails for that reason."""
        modes = [mode.name for mode in self._program.modes]
        if len(modes) < 2 or not self._is_error_like(known):
            return False
        theirs = known.program()
        if modes != [mode.name for mode in theirs.modes]:
            return False
        return any(self._needs_only_modes(each) for each in (self._program, theirs))

    def _needs_only_modes(self, program: Program) -> bool:
        needs = needs_of(program, True).general - {f"under {mode.name}" for mode in program.modes}
        return not (needs or program.code or identity.unusual_operators(program, self._library))

    def _is_error_like(self, known: KnownFault) -> bool:
        fault = self._fault
        return fault.kind in _ERRORS and (known.symptom, known.stage) == (fault.kind, fault.stage)

    def _mishandles_the_same_case(self, known: KnownFault) -> bool:
        """A wrong stride or dtype gives wrong values for some sizes, and an error for others.

        A known error takes in no wrong result, which is the better report. Keywords alone are no
        unusual case, as an operator that has many may fail in many ways.
        """
        fault = self._fault
        if not (fault.minimal and known.minimal and known.is_wrong_result):
            return False
        if known.has_code or fault.graph.has_code or known.symptom == symptom_of(fault.verdict):
            return False
        if not self._operators or (known.stage, known.parts) != (fault.stage, fault.parts):
            return False
        if known.needs() != self._needs:
            return False
        is_compiled = fault.pipeline is not None and not self._library.targets[fault.target].eager
        in_one_relation = not is_compiled and known.variant == fault.variant != ""
        return bool(self._needs.general) or in_one_relation

    def _mishandles_the_same_way(self, known: KnownFault) -> bool:
        """A strided `out=` is one mistake, whether the graph has it or a relation brings it in.

        Misplaced writes crash as well as they give wrong values. But a known crash may be that of
        an invalid argument, so it takes in only what has all of its needs.
        """
        fault, shown = self._fault, (*WRONG_RESULTS, Kind.CRASH)
        if not (known.stage == fault.stage == "eager" and self._operators and fault.kind in shown):
            return False
        if not (fault.minimal and known.minimal and known.symptom in shown):
            return False
        program = known.program()
        if set(identity.unusual_operators(program, self._library)) != self._operators:
            return False
        ours = self._needs.general | self._brought_in(fault.variant)
        theirs = needs_of(program, True).general | self._brought_in(known.variant)
        is_covered = known.is_wrong_result or theirs <= ours
        return is_covered and any(map(is_way_of_calling, ours & theirs))

    def _brought_in(self, variant: str) -> frozenset[str]:
        relation = self._library.targets[self._library.eager].stages[0].relations.get(variant)
        return frozenset(relation.brings_in if relation else ())

    def _misplaces_the_same_windows(self, known: KnownFault) -> bool:
        """Max and average pools share the code that places windows, but not their gradients'."""
        fault = self._fault
        if not (fault.minimal and known.minimal and _POOL.search(self._signature)):
            return False
        ours, theirs = self._signature, known.signature
        if fault.verdict.blame and fault.kind is Kind.EXCEPTION:  # Any voter may meet one check.
            ours, theirs = ours.replace(fault.stage, "", 1), theirs.replace(known.stage, "", 1)
        if _POOL.sub("pool", ours) != _POOL.sub("pool", theirs) or _GRADIENT.search(ours):
            return False
        return known.parts == fault.parts and known.needs().general == self._needs.general


def _setting(program: Program) -> frozenset[str]:
    """Its modes and circumstances, which code has as well as nodes."""
    return circumstances(program).union(mode.name for mode in program.modes)
