"""The faults found so far, and what can be said of a suspect without running anything."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from neuri.graph import Graph
from neuri.graph.program import Program
from neuri.libraries.common.library import Library
from neuri.oracle import Verdict, forms
from neuri.oracle.verdict import DEATHS, WRONG_RESULTS
from neuri.process import sanitizers
from neuri.triage import code_features, identity
from neuri.triage.finding import Fault, Suspect, symptom_of
from neuri.triage.needs import Needs, needs_of
from neuri.triage.triggers import Trigger, present, trigger_of

# The search still runs one in this many graphs that have a known trigger, since the operators may
# have a second fault. A death costs a worker, and so as much as hundreds of eager runs.
_RUN_ONE_IN, _RUN_ONE_DEATH_IN = 8, 128


@dataclass(frozen=True)
class KnownFault:
    """What recognises further cases of one finding."""

    id: str
    signature: str
    symptom: str
    stage: str
    suppressed: bool = False
    crash_signatures: frozenset[str] = frozenset()
    triggers: frozenset[Trigger] = frozenset()
    variants: frozenset[str] = frozenset()  # Those in which it has shown.
    related: frozenset[str] = frozenset()  # Earlier findings that may have the same cause.
    # The rest is about its first case, and is as on `Fault`. Earlier releases kept only the graph.
    graph: str = ""
    target: str = ""
    variant: str = ""
    form: frozenset[str] = frozenset()
    parts: frozenset[str] = frozenset()
    minimal: bool = False

    @staticmethod
    def of(fault: Fault, signature: str) -> "KnownFault":
        return KnownFault(
            identity.identifier(signature),
            signature,
            symptom_of(fault.verdict),
            fault.stage,
            graph=fault.graph.text(),
            target=fault.target,
            variant=fault.variant,
            form=fault.verdict.form,
            parts=fault.parts,
            minimal=fault.minimal,
        )

    def program(self) -> Program:
        return Graph.parse(self.graph).program()

    def needs(self) -> Needs:
        return needs_of(self.program(), self.minimal)

    @property
    def operators(self) -> set[str]:
        bare = {feature for each in self.triggers for feature in each if " " not in feature}
        return bare - {code_features.CODE}

    @property
    def has_code(self) -> bool:
        return "\ncode\n" in self.graph or any(code_features.CODE in x for x in self.triggers)

    @property
    def is_wrong_result(self) -> bool:
        return self.symptom == "wrong-gradient" or self.symptom in WRONG_RESULTS


@dataclass(frozen=True)
class Known:
    library: Library
    faults: tuple[KnownFault, ...] = ()

    def __getitem__(self, id: str) -> KnownFault:
        return next(each for each in self.faults if each.id == id)

    def duplicate(self, suspect: Suspect) -> str | None:
        """The id of the finding whose error site, or blamed step, the suspect has."""
        verdict = suspect.verdict
        if suspect.graph.has_code and identity.is_named_by_code(verdict):
            return None
        if id := self.same_step(verdict) or self.same_site(verdict):
            return id
        # Only a death can have a new crash signature and an old cause: memory that was corrupted.
        if verdict.kind not in DEATHS or sanitizers.is_report(verdict.message):
            return None
        alike = (each for each in self.faults if each.symptom == symptom_of(verdict))
        return _first_id(each for each, _ in self._triggered(alike, suspect.graph, suspect.target))

    def likely(self, suspect: Suspect) -> tuple[KnownFault, Trigger] | None:
        """A finding whose trigger a wrong result has. Only a run can tell if that is all."""
        verdict, graph = suspect.verdict, suspect.graph
        if graph.has_code:
            return next((each for each in self.in_code(suspect) if not _is_vague(each[1])), None)
        if verdict.kind not in WRONG_RESULTS or verdict.blame:
            return None
        if self.library.targets[suspect.target].eager:  # The operator and the relation decide.
            operators = set(identity.unusual_operators(graph.program(), self.library))
            for each in self.faults:
                shared = each.operators & operators
                is_alike = each.stage == "eager" and each.is_wrong_result
                if shared and is_alike and verdict.variant in each.variants:
                    return each, frozenset(shared)
        alike = (
            each
            for each in self.faults
            if each.symptom == symptom_of(verdict)
            and (each.stage != "eager" or verdict.variant in each.variants)
        )
        for each, trigger in self._triggered(alike, graph, suspect.target):
            # Other nodes may change the form of the error.
            is_bare = trigger.issuperset(map(self.library.operator, graph.apis))
            if not (is_bare and forms.conflict(each.form, verdict.form)):
                return each, trigger
        return None

    def in_code(self, suspect: Suspect) -> list[tuple[KnownFault, Trigger]]:
        """The findings that may explain a suspect with code, the one that needs the most first."""
        verdict = suspect.verdict
        if verdict.kind in DEATHS or not identity.is_named_by_code(verdict):
            return []
        alike = (each for each in self.faults if not each.crash_signatures)
        found = self._triggered(alike, suspect.graph, suspect.target)
        return sorted(found, key=lambda pair: (-_rarity(pair[1]), sorted(pair[1])))

    def remark(self, suspect: Suspect) -> str:
        """Ends a wrong result's signature, so that known cases crowd out no others."""
        if likely := self.likely(suspect):
            is_compiled = not self.library.targets[suspect.target].eager
            unusual = needs_of(suspect.graph.program(), False).general if is_compiled else ()
            return ", ".join(["", f"like {likely[0].id}", *sorted(unusual)])
        if suspect.graph.has_code:
            return ""
        if identity.crash_signature(suspect.verdict) or suspect.verdict.kind in DEATHS:
            return ""
        operators = set(map(self.library.operator, suspect.graph.apis))
        near = (x for x in self.faults if x.is_wrong_result and operators >= x.operators > set())
        return "".join(f", unlike {id}" for id in sorted(each.id for each in near))

    def contains(self, graph: Graph, target: str) -> bool:
        """Whether the graph has the trigger of a fault that this target would run into."""
        return any(self._triggered(self.faults, graph, target))

    def triggers_in(self, graph: Graph, target: str) -> set[Trigger]:
        return {trigger for _, trigger in self._triggered(self.faults, graph, target)}

    def avoids(
        self, graph: Graph, target: str, trusts: Callable[[Trigger], bool] = lambda _: True
    ) -> bool:
        """Whether the search should skip the graph."""
        draw = graph.digest >> 32  # Its low bits pick the variant.
        return any(
            draw % _one_in(each, trigger) and trusts(trigger)
            for each, trigger in self._triggered(self.faults, graph, target)
        )

    def with_case(self, known: KnownFault, fault: Fault, suspect: Suspect) -> "Known":
        """With `known`, new or not, able to recognise this suspect and its reduced fault too."""
        trigger = trigger_of(fault, suspect.graph, self.library)
        verdicts = [suspect.verdict, fault.verdict]
        if fault.graph.has_code:
            verdicts = [each for each in verdicts if not identity.is_named_by_code(each)]
        crashes = map(identity.neighbouring_signatures, verdicts)
        known = replace(
            known,
            crash_signatures=known.crash_signatures.union(*crashes),
            triggers=known.triggers.union([] if trigger is None else [trigger]),
            variants=known.variants.union([fault.variant]),
        )
        others = tuple(each for each in self.faults if each.id != known.id)
        return replace(self, faults=(*others, known))

    def same_site(self, verdict: Verdict) -> str | None:
        """An exact match comes first, as a stored campaign may have a finding for each wording."""
        if (crash := identity.crash_signature(verdict)) is None:
            return None
        check = identity.failed_check(crash)
        exact = (each for each in self.faults if crash in each.crash_signatures)
        alike = (x for x in self.faults if check in map(identity.failed_check, x.crash_signatures))
        return _first_id(exact) or _first_id(alike)

    def same_step(self, verdict: Verdict) -> str | None:
        """Without a majority several voters are blamed, and one may be known to be wrong."""
        step = identity.blamed_step(verdict, self.library)
        voters = set(verdict.blame.voters if verdict.blame and step else ())
        alike = (each for each in self.faults if each.signature.endswith(f" {step}"))
        return _first_id(each for each in alike if voters.intersection(each.stage.split()))

    def _triggered(
        self, faults: Iterable[KnownFault], graph: Graph, target: str
    ) -> Iterator[tuple[KnownFault, Trigger]]:
        stages = self.library.targets[target].culprits
        reachable = (each for each in faults if stages.issuperset(each.stage.split(" or ")))
        pairs = ((each, trigger) for each in reachable for trigger in each.triggers)
        return present(pairs, graph, self.library)


def _is_vague(trigger: Trigger) -> bool:
    """Whether it is one that much code has, such as a loop with a graph break."""
    is_code = code_features.CODE in trigger
    return is_code and not code_features.is_specific(code_features.of_trigger(trigger))


def _one_in(known: KnownFault, trigger: Trigger) -> int:
    """The search must not lose the common constructs, which other faults need too."""
    if code_features.CODE in trigger and not code_features.is_rare(
        code_features.of_trigger(trigger)
    ):
        return 1 if _is_vague(trigger) else 2
    return _RUN_ONE_DEATH_IN if known.symptom in DEATHS else _RUN_ONE_IN


def _rarity(trigger: Trigger) -> int:
    return sum(map(code_features.rarity, code_features.of_trigger(trigger)))


def _first_id(faults: Iterable[KnownFault]) -> str | None:
    return next((each.id for each in faults), None)
