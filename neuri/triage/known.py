"""The faults found so far, and cheap ways to recognise them again.

A *pattern* is the set of features of a reduced graph: its operators, what is unusual about their
arguments, and which feeds which. All that survived reduction is needed for the fault, so a graph
that has every one of them probably has the fault too.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from neuri.graph import Graph
from neuri.graph.program import DType, Node, Program, Source, TensorType
from neuri.graph.uses import arguments_of, inputs_of
from neuri.libraries.common.library import Library
from neuri.oracle.verdict import DEATHS, Kind, Verdict
from neuri.process import sanitizers
from neuri.triage import signature
from neuri.triage.cut import producers
from neuri.triage.finding import Fault, Suspect, symptom_of

# Which of these a wrong output shows as depends on the arguments.
_WRONG_OUTPUT = {str(Kind.VALUE), str(Kind.SHAPE), str(Kind.DTYPE)}
_WITHOUT = " without the argument "
_HUGE = 1 << 16  # A size from which products of two overflow 32 bits.


@dataclass(frozen=True)
class Entry:
    id: str
    signature: str
    symptom: str
    stage: str
    suppressed: bool = False
    clues: frozenset[str] = frozenset()
    patterns: frozenset[frozenset[str]] = frozenset()


@dataclass(frozen=True)
class Known:
    library: Library
    entries: tuple[Entry, ...] = ()

    def __getitem__(self, id: str) -> Entry:
        return next(entry for entry in self.entries if entry.id == id)

    def duplicate(self, suspect: Suspect) -> str | None:
        """The finding that the suspect is most likely another case of."""
        if id := self._same_step(suspect.verdict):
            return id
        clue, symptom = signature.clue(suspect.verdict), symptom_of(suspect.verdict)
        for entry in self.entries:
            if clue in entry.clues:
                return entry.id
        is_exact = suspect.verdict.kind not in DEATHS or sanitizers.is_report(
            suspect.verdict.message
        )
        if clue and is_exact:
            return None
        alike = [entry for entry in self.entries if entry.symptom == symptom]
        return self._matching(alike, suspect.graph, suspect.target)

    def _same_step(self, verdict: Verdict) -> str | None:
        """Without a majority several voters are blamed, and one may be known to be wrong."""
        step = signature.blamed_step(verdict, self.library)
        voters = set(verdict.blame.voters if verdict.blame and step else ())
        alike = (entry for entry in self.entries if entry.signature.endswith(f" {step}"))
        return next((entry.id for entry in alike if voters.intersection(entry.stage.split())), None)

    def contains(self, graph: Graph, target: str) -> bool:
        """Whether the graph has the pattern of a fault that this target would run into."""
        return self._matching(list(self.entries), graph, target) is not None

    def _matching(self, entries: list[Entry], graph: Graph, target: str) -> str | None:
        stages = {*self.library.targets[target].stages, *self.library.targets[target].voters}
        operators = {self.library.operator(api) for api in graph.apis}
        # The eager loop asks about every graph, and the names of operators rule out nearly all.
        possible = [
            (entry.id, pattern)
            for entry in entries
            if stages.issuperset(entry.stage.split(" or "))
            for pattern in entry.patterns
            if all(" " in feature or feature in operators for feature in pattern)
        ]
        present = _features(graph.program(), self.library) if possible else frozenset()
        fitting = (id for id, each in possible if _fits(each, present, graph))
        return next(fitting, None)

    def same_cause(self, fault: Fault) -> str | None:
        """The finding whose cause a reduced graph shares."""
        if signature.blamed_step(fault.verdict, self.library):
            return self._same_step(fault.verdict)
        named = signature.signature(fault, self.library)
        if sanitizers.is_report(fault.verdict.message):  # Its stack alone decides.
            return next((entry.id for entry in self.entries if entry.signature == named), None)
        head = named.rpartition(": ")[0]
        # The fault of one operator may show only through another, which then comes last.
        operators = signature.suspects(fault.graph.program(), self.library)
        candidates = {named, *(f"{head}: {operator}" for operator in operators)}
        if fault.as_if:  # The same operators have another fault for each argument.
            return next((entry.id for entry in self.entries if entry.signature in candidates), None)
        # One operator that fails alike in one stage, in the code for another rank or with another
        # message, still lacks one check.
        symptom = symptom_of(fault.verdict)
        alike = _WRONG_OUTPUT if symptom in _WRONG_OUTPUT else {symptom}
        for entry in self.entries:
            blamed = any(not each.isdisjoint(operators) for each in entry.patterns)
            if entry.signature in candidates or (
                blamed and entry.stage == fault.stage and entry.symptom in alike
            ):
                return entry.id
        return None

    def with_case(self, entry: Entry, fault: Fault, suspect: Suspect) -> "Known":
        """With the entry, new or not, able to recognise this case and its reduced form too."""
        reduced = fault.graph.program()
        # What reduction brought in, such as a rank of 0, the fault can evidently do without.
        original = _features(suspect.graph.program(), self.library)
        pattern = _features(reduced, self.library) & original
        # A bare `add` is in most graphs: whatever the fault needs, it is not in the features.
        telling = len(pattern) > 1 or signature.suspects(reduced, self.library)
        if as_if := fault.as_if:  # Or the pattern would match the very graphs that are right.
            pattern |= {f"{_name(as_if.api)}{_WITHOUT}{as_if.assumed!r}"}
        clues = map(signature.kindred_clues, (suspect.verdict, fault.verdict))
        entry = replace(
            entry,
            clues=entry.clues.union(*clues),
            patterns=entry.patterns.union([pattern] if telling else []),
        )
        others = tuple(each for each in self.entries if each.id != entry.id)
        return replace(self, entries=(*others, entry))


def _fits(pattern: frozenset[str], present: frozenset[str], graph: Graph) -> bool:
    def is_lacking(feature: str) -> bool:
        name, _, value = feature.partition(_WITHOUT)
        return bool(value) and any(
            value not in map(repr, (*node.args, *node.kwargs.values()))
            for node in graph.program().nodes
            if _name(node.api) == name
        )

    return all(map(is_lacking, pattern - present))


def _name(api: str) -> str:
    return api.rpartition(".")[2]


def _features(program: Program, library: Library) -> frozenset[str]:
    """Only an operator's bare name has no space in it."""
    names = [library.operator(node.api) for node in program.nodes]
    maker = producers(program)
    types = [each.type for each in program.sources] + [t for n in program.nodes for t in n.outputs]
    features = set(names)
    features.update("plan backward" for step in program.plan if step.name != "forward")
    features.update("plan shapes" for step in program.plan if "shapes" in step.kwargs)
    features.update(f"under {mode.name}" for mode in program.modes)
    features.update(f"under {mode.name} {mode.args}" for mode in program.modes if mode.args)
    for step in program.plan:
        features.update(f"plan {each}" for each in step.kwargs.values() if isinstance(each, str))
    for name, node in zip(names, program.nodes, strict=True):
        marks = set(_argument_marks(node))
        for tensor in inputs_of(node):
            marks.update(_type_marks(types[tensor]))
            if (index := maker[tensor]) is None:
                marks.update(_source_marks(program.sources[tensor]))
            else:
                marks.add(f"after {names[index]}")
        features.update(f"{name} {mark}" for mark in marks)
    return frozenset(features)


def _argument_marks(node: Node) -> Iterator[str]:
    for key, value in {**node.kwargs, **(node.layer.kwargs if node.layer else {})}.items():
        yield f"{key}={value}" if isinstance(value, bool | str) else f"{key}="
    for argument in arguments_of(node):
        if isinstance(argument, DType):
            yield f"to {_dtype_class(argument.name)}"
        elif isinstance(argument, bool | str):
            yield f"with {argument}"
        elif isinstance(argument, int | float):
            if not abs(argument) < _HUGE:
                yield "huge"
            if argument <= 0:
                yield "negative" if argument else "zero"


def _type_marks(kind: TensorType | None) -> Iterator[str]:
    if kind is not None:
        if kind.dtype != "float32":
            yield _dtype_class(kind.dtype)
        if 0 in kind.shape or not kind.shape:
            yield "empty" if kind.shape else "0-d"


def _source_marks(source: Source) -> Iterator[str]:
    if source.role != "input":
        yield source.role
    if source.layout or source.strides:
        yield source.layout or "strided"
    numbers = [each for each in source.recipe.args if isinstance(each, float)]
    if source.recipe.name == "special" or not all(map(math.isfinite, numbers)):
        yield "special values"


def _dtype_class(dtype: str) -> str:
    return "16-bit" if dtype.endswith("float16") else dtype.rstrip("0123456789")
